"""References such as `{{graph.links.0.from}}`, and the values that they bring in."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from ...errors import UsageError
from ...tools.errors import nearest

NESTING_LIMIT, SIZE_LIMIT = 32, 10_000_000

_PATH = r"[\w-]+(?:\.(?:[\w-]+|\*)|\[(?:-?[0-9]+|\*)\])*+"
_REFERENCE = re.compile(rf"\{{\{{\s*(\.\.\.)?({_PATH})\s*\}}\}}|\A\$({_PATH})\Z")
_INDEX = re.compile(r"-?[0-9]{1,9}")


class Missing(UsageError):
    """A path leads nowhere."""

    def __init__(self, path: str, part: str, names: Iterable[str]) -> None:
        names = [*map(str, names)]
        guess = "".join(f" Did you mean `{near}`?" for near in nearest(part, names)[:1])
        there = f" There is: {', '.join(names)[:500]}." if names else ""
        super().__init__(f"`{path[:200]}` finds no `{part[:100]}`.{guess}{there}")


def root_of(path: str) -> str:
    return _parts(path)[0]


def names_in(template: Any) -> Iterator[str]:
    """The first name of each reference."""
    return (root_of(found[2] or found[3]) for found in _references_in(template))


def require_known(template: Any, names: Collection[str]) -> None:
    """Refuse a reference that begins with none of `names`."""
    references = [*_references_in(template)]
    names = [*names, "item"] if '"$each"' in json.dumps(template, default=str) else names
    for found in references:
        root = root_of(path := found[2] or found[3])
        # `$HOME` and `$5` are text, unless they look like a misspelling of a name.
        if root not in names and (found[2] or nearest(root, names)):
            raise Missing(path, root, names)


def _references_in(template: Any, depth: int = 0) -> Iterator[re.Match[str]]:
    if depth > NESTING_LIMIT:
        raise UsageError(f"A step's input may be nested {NESTING_LIMIT} deep.")
    if isinstance(template, str) and template not in ("$each", "$as"):
        yield from _REFERENCE.finditer(template)
    elif isinstance(template, dict | list):
        for part in [*template, *template.values()] if isinstance(template, dict) else template:
            yield from _references_in(part, depth + 1)


def look_up(path: str, value: Any) -> Any:
    """`*` stands for every item of a list. Past a null or a list's end, there is null."""

    def follow(value: Any, parts: list[str]) -> Any:
        for at, part in enumerate(parts):
            if value is None:
                break
            if isinstance(value, list) and part == "*":
                return [follow(item, parts[at + 1 :]) for item in value]
            if isinstance(value, list) and _INDEX.fullmatch(part):
                value = value[int(part)] if -len(value) <= int(part) < len(value) else None
            elif isinstance(value, Mapping) and part in value:
                value = value[part]
            else:
                raise Missing(path, part, value if isinstance(value, Mapping) else ())
        return value

    return follow(value, _parts(path))


def fill(template: Any, scope: Mapping[str, Any]) -> Any:
    """Only the template is read for references, never what they bring in."""
    return _Filling().value(template, scope)


class _Filling:
    """Replaces the references of one template, within a limit on the size of the result."""

    def __init__(self) -> None:
        self._room = SIZE_LIMIT

    def value(self, template: Any, scope: Mapping[str, Any]) -> Any:
        self._spend(len(template) + 10 if isinstance(template, str) else 10)
        match template:
            case str() if (whole := _REFERENCE.fullmatch(template)) and _is_known(whole, scope):
                return self._brought(whole, scope)
            case str():
                return self._text(template, scope)
            case list():
                return [value for item in template for value in self._items(item, scope)]
            case {"$each": source, "$as": shape}:
                if not isinstance(items := self.value(source, scope), list | None):
                    return {"$each": items, "$as": shape}
                return [self.value(shape, {**scope, "item": item}) for item in items or ()]
            case dict():
                return {self._text(key, scope): self.value(v, scope) for key, v in template.items()}
        return template

    def _items(self, template: Any, scope: Mapping[str, Any]) -> list[Any]:
        """`{{...name}}` spreads a list into the list around it."""
        value = self.value(template, scope)
        whole = _REFERENCE.fullmatch(template) if isinstance(template, str) else None
        return (value or []) if whole and whole[1] and isinstance(value, list | None) else [value]

    def _text(self, template: str, scope: Mapping[str, Any]) -> str:
        return _REFERENCE.sub(
            lambda it: _as_text(self._brought(it, scope)) if _is_known(it, scope) else it[0],
            template,
        )

    def _brought(self, found: re.Match[str], scope: Mapping[str, Any]) -> Any:
        value = look_up(found[2] or found[3], scope)
        self._spend(len(_as_text(value)))
        return value

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise UsageError(f"With its references, the input passes {SIZE_LIMIT:,} characters.")


def _is_known(found: re.Match[str], scope: Mapping[str, Any]) -> bool:
    return root_of(found[2] or found[3]) in scope


def _parts(path: str) -> list[str]:
    return path.replace("[", ".").replace("]", "").split(".")


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return "; ".join(filter(None, map(_as_text, value)))
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=str)
