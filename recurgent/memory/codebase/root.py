"""A project's memory folder. Editor hooks load this, so it imports very little."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager
from pathlib import Path

from ...errors import UsageError
from ...project import find_project, working_folder
from ...storage.files import rewrite

#: In order of preference. A new folder gets the first.
NAMES = (".recurgent", ".thoth")


class Root:
    """The paths within one memory folder, which need not exist yet."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(os.path.realpath(os.path.expanduser(path)))
        self.config = self.path / "config.toml"
        self.facts = self.path / "MEMORY.md"
        self.lessons = self.path / "LESSONS.md"
        self.pending_facts = self.path / "MEMORY.pending.md"
        self.pending_lessons = self.path / "LESSONS.pending.md"
        self.quarantine = self.path / "LESSONS.quarantined.md"
        self.history = self.path / "memory-history.jsonl"
        self.episodes = self.path / "episodes.db"
        self.skills = self.path / "skills"
        self.domain = self.path / "domain"
        #: What can be computed again, under a name that Thoth does not use.
        self.cache = self.path / "recurgent-cache"

    @classmethod
    def find(cls, chosen: str | Path | None = None, start: str | Path | None = None) -> Root:
        """The `chosen` folder, or the one that the environment names, or the project's own.

        `start` stands in for the working folder. A memory folder that exists between it and the
        project's root is preferred to the root's.
        """
        here = Path(os.path.realpath(start or working_folder()))
        if named := chosen or os.environ.get("RECURGENT_ROOT") or os.environ.get("THOTH_ROOT"):
            return cls(here / os.path.expanduser(named))
        top = find_project(here)
        # The folder at home is the user's fallback for all code, even if home is a repository.
        if top is None or str(top) == os.path.realpath(os.path.expanduser("~")):
            top = here
        above = (folder for folder in (here, *here.parents) if folder.is_relative_to(top))
        folders = (folder / name for folder in above for name in NAMES)
        return cls(next(filter(os.path.isdir, folders), top / NAMES[0]))

    @classmethod
    def current(cls) -> Root:
        """For a tool: the folder that its server or command was given, or else the usual one."""
        from ...tools import context

        caller = context.current.get()
        return cls.find(caller.root if caller else None)

    def create(self) -> None:
        """Make the folder if it is missing, and see that git ignores what is private in it."""
        try:
            # Episodes quote queries and conversations, which `git add .` should not publish.
            _ignore(self.path, f"{self.episodes.name}*".encode())
            _ignore(self.cache, b"*")
        except OSError as error:
            raise UsageError(
                f"{self.path} cannot be a memory folder: {error.strerror}. "
                "Correct that, or choose another with --root or RECURGENT_ROOT."
            ) from error

    def locked(self) -> AbstractContextManager[None]:
        """Hold this from reading a file of the folder to rewriting it. It may be nested."""
        from ...storage.locks import locked

        self.create()
        return locked(self.cache / "write.lock")

    def __repr__(self) -> str:
        return f"Root({str(self.path)!r})"


def _ignore(folder: Path, pattern: bytes) -> None:
    """Add a line to the folder's `.gitignore`, unless it has that line or its negation."""
    path = folder / ".gitignore"
    if path.is_symlink():  # Git reads no such file, and a write would land somewhere else.
        return
    data = path.read_bytes() if path.exists() else b""
    if not {pattern, b"!" + pattern, b"!" + pattern.rstrip(b"*")} & {*data.splitlines()}:
        # A write that failed may have left nothing, zeros, or the start of the line.
        kept = b"" if pattern.startswith(data.strip(b"\0")) else data.removesuffix(b"\n") + b"\n"
        rewrite(path, kept + pattern + b"\n")
