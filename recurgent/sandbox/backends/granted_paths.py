"""Opens a granted path without following a link.

A grant's links are resolved when it is given. A link that is met in it later has taken the place
of what was granted. Each name is opened within the folder before it, so none can change unseen.
Windows cannot open a name within a folder, so there a path is checked first and then used.
"""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from ...errors import DeniedError


@contextlib.contextmanager
def opened(path: str, create: bool = False) -> Iterator[int]:
    """A descriptor of the file or folder. Raises DeniedError at a link, and otherwise OSError.

    With `create`, what is missing is made: a file if the last name has a suffix, else a folder.
    """
    reached, *names = Path(path).parts
    flags = getattr(os, "O_PATH", os.O_RDONLY) | os.O_NOFOLLOW
    descriptor = os.open(reached, flags)
    try:
        for name in names:
            reached = os.path.join(reached, name)
            if create:
                _create(name, descriptor, is_file=reached == path and bool(Path(name).suffix))
            folder, descriptor = descriptor, os.open(name, flags, dir_fd=descriptor)
            os.close(folder)
            if stat.S_ISLNK(os.fstat(descriptor).st_mode):
                raise _became_a_link(reached, path)
        yield descriptor
    finally:
        os.close(descriptor)


def created(path: str) -> int:
    """Make what is missing of the path, as `opened` does, and give its inode."""
    if os.name == "posix":
        with opened(path, create=True) as descriptor:
            return os.fstat(descriptor).st_ino
    require_no_link(path)
    if not os.path.exists(path):
        os.makedirs(os.path.dirname(path) if Path(path).suffix else path, exist_ok=True)
        Path(path).touch()
    return os.stat(path).st_ino


def require_no_link(path: str) -> None:
    """Raises DeniedError. It opens nothing, since closing a file would drop SQLite's locks."""
    if os.path.normcase(os.path.realpath(path)) != os.path.normcase(path):
        raise _became_a_link("A folder or file", path)


@contextlib.contextmanager
def within_folder(real: str) -> Iterator[tuple[str, int | None]]:
    """A path that has no link in it, as a name and the `dir_fd` for it."""
    if os.name != "posix":
        yield real, None
        return
    folder, name = os.path.split(real)
    with opened(folder) as descriptor:
        yield name or os.curdir, descriptor


def _became_a_link(part: str, path: str) -> DeniedError:
    return DeniedError(
        f"{part} has become a link since {path} was granted, and a grant does not follow it. "
        "Put the original back, or make a new agent to grant the target."
    )


def _create(name: str, folder: int, is_file: bool) -> None:
    with contextlib.suppress(FileExistsError):
        if is_file:
            os.close(os.open(name, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666, dir_fd=folder))
        else:
            os.mkdir(name, dir_fd=folder)
