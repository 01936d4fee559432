"""Rules from a folder: one in each TOML file, and one in each exported note."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from ....errors import UsageError
from ....storage.files import read_text
from ...notes import frontmatter
from ...notes.saved import clean
from .rules import BODY_LIMIT, Problem, Rule

_NOTES = (".md", ".markdown", ".txt")
_TITLE = re.compile(r"\s*#+ +(.+)")


def rules(place: Path, context: str = "") -> Iterator[Rule | Problem]:
    """`context` is for the files that name none. Notes cannot, so they are read only with it."""
    suffixes = (".toml", *_NOTES) if context else (".toml",)
    try:
        paths = [place] if place.is_file() else sorted(place.iterdir())
    except OSError as error:
        raise UsageError(f"{place} cannot be read: {error.strerror}. Check --from.") from error
    paths = [p for p in paths if p.suffix.lower() in suffixes and p.name[0] != "." and p.is_file()]
    if not paths:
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
    if path.suffix.lower() == ".toml":
        fields = {key.lower(): value for key, value in tomllib.loads(text).items()}
    else:
        fields = _note(text, path.stem)
    usual = {"id": path.stem, "source_uri": path.name, "updated_at": path.stat().st_mtime}
    return Rule.model_validate(usual | fields | {"context": fields.get("context") or context})


def _note(text: str, name: str) -> dict[str, str]:
    front = frontmatter.parse(text)
    body = front.body(text)
    if heading := _TITLE.match(body):
        return {"title": heading[1].strip(), "body": body[heading.end() :].strip()}
    return {"title": frontmatter.spelled(front.values.get("title")) or name, "body": body.strip()}
