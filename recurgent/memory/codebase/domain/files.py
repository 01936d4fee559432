"""Rules from a folder: one in each TOML file, and one in each exported note."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ....errors import UsageError
from ....storage.files import read_text
from ...notes import frontmatter
from ...notes.saved import clean
from . import statuses
from .rules import BODY_LIMIT, Problem, Rule

_NOTES = (".md", ".markdown", ".txt")
_TITLE = re.compile(r"\s*#+[^\S\n]+(.+)")


def rules(place: Path, context: str = "", may_be_empty: bool = False) -> Iterator[Rule | Problem]:
    """`context` is for the files that name none. Notes cannot, so they are read only with it."""
    suffixes = (".toml", *_NOTES) if context else (".toml",)
    try:
        paths = [place] if place.is_file() else sorted(place.iterdir())
    except OSError as error:
        raise UsageError(f"{place} cannot be read: {error.strerror}. Check --from.") from error
    paths = [p for p in paths if p.suffix.lower() in suffixes and p.name[0] != "."]
    # A link that leads nowhere is a file that cannot be read, and not one that was deleted.
    if not (paths := [p for p in paths if p.is_file() or not p.exists()]) and not may_be_empty:
        raise UsageError(
            f"{place} has no rules. They are *.toml files, or with --context also *.md and *.txt."
        )
    for path in paths:
        try:
            yield _rule(path, context)
        except (OSError, ValueError, RecursionError) as error:
            yield Problem.of(path.name, error)


def _rule(path: Path, context: str) -> Rule:
    text = clean(read_text(path, 4 * BODY_LIMIT))
    fields = _toml(text) if path.suffix.lower() == ".toml" else _note(text, path.stem)
    usual = {"id": path.stem, "source_uri": path.name, "updated_at": path.stat().st_mtime}
    return Rule.model_validate(usual | fields | {"context": fields.get("context") or context})


def _toml(text: str) -> dict[str, Any]:
    fields = {key.lower(): value for key, value in tomllib.loads(text).items()}
    lacking = Rule.model_fields.keys() - fields.keys() - {"source_uri"}
    for key in sorted(fields.keys() - Rule.model_fields.keys()):
        for near in get_close_matches(key[:100], lacking, 1, 0.75):
            raise ValueError(f"`{key:.60}` is not a key of a rule. The nearest is `{near}`")
    return fields | {"status": statuses.of_value(str(fields.get("status", "")))}


def _note(text: str, name: str) -> dict[str, Any]:
    front = frontmatter.parse(text)
    title, body = frontmatter.spelled(front.values.get("title")) or name, front.body(text)
    if heading := _TITLE.match(body):
        title, body = heading[1].strip(), body[heading.end() :]
    # Notion's exports have a page's properties as lines right below its title.
    opening = statuses.stated(re.split(r"(?m)^[#`~]", body)[0], is_prose=True)
    status = statuses.stated(text[: front.end], is_prose=False) or opening
    return {"title": title, "body": body.strip(), "status": status}
