"""Skills: folders that hold a `SKILL.md`. A proposal is a draft until a person accepts it."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from ...errors import UsageError
from ...notices import notice_once
from ...storage.files import read_text, write_atomically
from . import history
from .root import Root
from .sources import Files, Passage

FILE, SLUG_LIMIT = "SKILL.md", 64

_DRAFT, _FILE_LIMIT = ".draft", 2**20


class Skill(BaseModel):
    slug: str
    description: str
    path: str = Field(description="Its folder.")
    meta: dict[str, str] = Field(description="The plain values of its front matter.")
    draft: bool


def _files(root: Root) -> list[Path]:
    return sorted(root.skills.glob(f"[!.]*/{FILE}"))


def _is_draft(file: Path) -> bool:
    return file.parent.name.endswith(_DRAFT)


def _passages(path: Path, text: str) -> Iterable[Passage]:
    body = text.rstrip()
    yield Passage(_skill(path, text).slug, body, (1, body.count("\n") + 1))


SKILLS = Files("skill", lambda root: [f for f in _files(root) if not _is_draft(f)], _passages)


def listed(root: Root) -> list[Skill]:
    skills = []
    for file in _files(root):
        try:
            skills.append(_skill(file, read(file)))
        except UsageError as error:
            notice_once(str(error))
    return skills


def slug_of(name: str) -> str:
    slug = re.sub(r"[\W_]", "-", name.strip().lower()).strip("-")
    if not slug or len(slug.encode()) > SLUG_LIMIT:
        raise UsageError(f"A skill's slug is 1 to {SLUG_LIMIT} letters, digits and hyphens.")
    return slug


class Placed(NamedTuple):
    """Where a skill or a draft was written."""

    path: Path
    #: The command that brings back what was there before, if anything was.
    undo: str | None


def propose(
    root: Root, name: str, body: str, triggers: Iterable[str] = (), actor: str | None = None
) -> Placed:
    """Write a draft's file. An earlier draft goes into the history first."""
    slug, reason = slug_of(name), "; ".join(triggers)
    file = root.skills / f"{slug}{_DRAFT}" / FILE
    with root.locked(), _writing(file):
        old = read(file) if file.exists() else None
        change = history.record(
            root, "propose", "skill", slug, actor=actor, reason=reason, text=old
        )
        write_atomically(file, history.clean(body).encode())
    return Placed(file, change.undo)


def accept(root: Root, name: str, replace: bool = False) -> Placed:
    with root.locked():
        drafts = [skill for skill in listed(root) if skill.draft]
        folders = {skill.slug: Path(skill.path) for skill in drafts}
        folders |= {Path(skill.path).stem: Path(skill.path) for skill in drafts}
        name = name.removesuffix(_DRAFT)
        if not (draft := folders.get(name) or folders.get(slug_of(name))):
            names = ", ".join(skill.slug for skill in drafts) or "there are none"
            raise UsageError(f"`{name}` is not among the drafts: {names}.")
        return _settle(root, draft, draft.stem, "promote", replace)


def install(root: Root, folder: Path, replace: bool = False) -> Placed:
    """Copy a skill's folder, without its symbolic links."""
    folder = folder.resolve()
    if not (folder / FILE).is_file() or (folder / FILE).is_symlink():
        raise UsageError(f"{folder} is not a skill: it holds no {FILE} of its own.")
    if root.path.resolve().is_relative_to(folder):
        raise UsageError(f"{folder} holds the memory folder. Give the skill a folder of its own.")
    slug = slug_of(_skill(folder / FILE, read(folder / FILE)).slug)

    def links(parent: str, names: list[str]) -> list[str]:
        return [name for name in names if os.path.islink(os.path.join(parent, name))]

    with root.locked(), _writing(root.skills), tempfile.TemporaryDirectory(dir=root.cache) as room:
        copy = shutil.copytree(folder, Path(room, slug), ignore=links)
        return _settle(root, copy, slug, "install", replace)


def _settle(root: Root, folder: Path, slug: str, op: str, replace: bool) -> Placed:
    target, reason, undo = root.skills / slug, None, None
    with _writing(target):
        root.skills.mkdir(exist_ok=True)
        if os.path.lexists(target):
            if not replace:
                raise UsageError(f"The skill `{slug}` exists. Give --replace to replace it.")
            aside = tempfile.mkdtemp(prefix=".replaced-", dir=root.skills)
            earlier = target.rename(Path(aside, slug))
            reason = f"the earlier one is in {earlier.relative_to(root.path)}"
            undo = f"recurgent skills install --replace {shlex.quote(earlier.as_posix())}"
        folder.rename(target)
    history.record(root, op, "skill", slug, actor="user", reason=reason)
    return Placed(target, undo)


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error}.") from error


def read(file: Path) -> str:
    try:
        return read_text(file, _FILE_LIMIT)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise UsageError(f"{file} cannot be read: {cause}. Correct that first.") from error


def _skill(file: Path, text: str) -> Skill:
    meta = _front_matter(text)
    return Skill(
        slug=meta.get("name") or file.parent.name.removesuffix(_DRAFT),
        description=meta.get("description", ""),
        path=str(file.parent),
        meta=meta,
        draft=_is_draft(file),
    )


def _front_matter(text: str) -> dict[str, str]:
    from ..notes import frontmatter  # YAML is slow to load, and most recalls read no skill.

    values = (front := frontmatter.parse(text)).values
    if front.broken:
        # Descriptions often hold a colon, which is not YAML, and other readers take them.
        values = dict(re.findall(r"^([\w-]+):(.*)$", text[: front.stop], re.MULTILINE))
    return {
        name.lower(): frontmatter.spelled(value).strip()
        for name, value in values.items()
        if not isinstance(value, list | dict)
    }
