"""Puts the plugin's entries and skills among Claude Code's own files, and takes them out."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import platformdirs
from pydantic import BaseModel

from ....errors import UsageError
from ....settings import home
from ....storage.files import rewrite, write_atomically
from ....storage.locks import locked
from . import documents

PLUGIN = Path(__file__).with_name("plugin")
Scope = Literal["project", "user"]

_FILE_LIMIT = 256 * 2**20
#: The new contents of each file, or None to delete it.
_Plan = dict[Path, bytes | None]


class _Receipt(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    """What uninstalling needs to be exact. Settings may hold keys, so it is not in the project."""

    version: Literal[1] = 1
    originals: dict[Path, bytes | None] = {}
    skills: dict[Path, bytes] = {}
    new_folders: list[Path] = []


class Installation:
    """Every file is checked before any is written. Each method tells what it did, line by line."""

    def __init__(self, scope: Scope) -> None:
        if scope == "project":
            folder, servers = Path.cwd() / ".claude", Path.cwd() / ".mcp.json"
        elif chosen := os.environ.get("CLAUDE_CONFIG_DIR"):
            folder = Path(chosen).expanduser().absolute()
            servers = folder / ".claude.json"
        else:
            folder, servers = Path.home() / ".claude", Path.home() / ".claude.json"
        self._scope = scope
        self._entries = {
            folder / "settings.json": documents.parse((PLUGIN / "hooks/hooks.json").read_bytes()),
            servers: documents.parse((PLUGIN / ".mcp.json").read_bytes()),
        }
        self._skills = {
            folder / skill.relative_to(PLUGIN): skill.read_bytes()
            for skill in sorted(PLUGIN.glob("skills/*/SKILL.md"))
        }
        name = hashlib.sha256(os.fsencode(servers)).hexdigest()[:16]
        self._receipt = home(platformdirs.user_state_path) / "installs" / f"{name}.json"

    def install(self) -> list[str]:
        plan: _Plan = {}
        with self._opened() as receipt:
            for path, ours in self._entries.items():
                with _refusing(path):
                    before = documents.parse(data := _read(path))
                    after = documents.added(before, ours, _program(self._scope))
                if documents.removed(before, ours) == before:
                    receipt.originals[path] = data
                if after != before:
                    plan[path] = documents.render(after, data)
            edited = self._edited_skills(receipt)
            for path, skill in self._skills.items():
                if path not in edited:
                    plan[path] = receipt.skills[path] = skill
            receipt.new_folders += {f for path in plan for f in path.parents if not f.exists()}
            write_atomically(self._receipt, receipt.model_dump_json().encode(), 0o600)
            return _carry_out(plan, edited)

    def uninstall(self) -> list[str]:
        plan: _Plan = {}
        with self._opened() as receipt:
            for path, ours in self._entries.items():
                with _refusing(path):
                    before = documents.parse(data := _read(path))
                if (after := documents.removed(before, ours)) == before:
                    continue
                original = receipt.originals.get(path)
                installed = documents.added(documents.parse(original), ours, "recurgent")
                is_untouched = after == documents.removed(installed, ours)
                can_restore = is_untouched and not (original is None and path.is_symlink())
                plan[path] = original if can_restore else documents.render(after, data)
            edited = self._edited_skills(receipt)
            plan |= {path: None for path in self._skills if path not in edited}
            done = _carry_out(plan, edited)
            folders = {*receipt.new_folders, *(path.parent for path in self._skills)}
            for folder in sorted(folders, reverse=True):
                with contextlib.suppress(OSError):  # It holds something else by now.
                    folder.rmdir()
            self._receipt.unlink(missing_ok=True)
        return done

    def _edited_skills(self, receipt: _Receipt) -> list[Path]:
        return [
            path
            for path, skill in self._skills.items()
            if (data := _read(path))
            and (
                path.is_symlink()
                or path.parent.is_symlink()
                or data.replace(b"\r\n", b"\n") not in (skill, receipt.skills.get(path))
            )
        ]

    @contextlib.contextmanager
    def _opened(self) -> Iterator[_Receipt]:
        try:
            with locked(self._receipt.with_name(".lock")):
                try:
                    receipt = _Receipt.model_validate_json(_read(self._receipt) or b"{}")
                except ValueError:
                    raise UsageError(
                        f"{self._receipt} is damaged or in a newer format. "
                        "Upgrade Recurgent, or delete that file."
                    ) from None
                yield receipt
        except OSError as error:
            raise UsageError(f"{error}. Correct that, and run this again.") from error


def _program(scope: Scope) -> str:
    """A project's files are shared, so they hold no path if PATH will do."""
    if scope == "project" and shutil.which("recurgent"):
        return "recurgent"
    beside = [sysconfig.get_path("scripts"), os.path.dirname(sys.argv[0])]
    found = shutil.which("recurgent", path=os.pathsep.join([*beside, *os.get_exec_path()]))
    # Backslashes would have to be quoted, and PowerShell does not run a quoted path.
    return Path(os.path.abspath(found)).as_posix() if found else "recurgent"


@contextlib.contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise UsageError(f"Nothing was changed. Correct {path} first: {error}.") from error


def _read(path: Path) -> bytes | None:
    if not path.exists():
        return None
    if path.stat().st_size > _FILE_LIMIT:
        raise UsageError(f"Nothing was changed, as {path} is larger than {_FILE_LIMIT:,} bytes.")
    return path.read_bytes()


def _carry_out(plan: _Plan, edited: list[Path]) -> list[str]:
    done = []
    for path, data in plan.items():
        if data == _read(path):
            continue
        # Settings are often links into a repository of dotfiles.
        if data is None:
            path.resolve().unlink()
        else:
            rewrite(path, data, 0o600 if path.name == ".claude.json" else 0o666)
        done.append(f"{'removed' if data is None else 'wrote'} {path}")
    return done + [f"kept {path}, as it is your own" for path in edited]
