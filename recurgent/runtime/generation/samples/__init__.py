"""What a model sees of the data when it writes a program: a few masked samples of each shape."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ....programs.shapes import WHOLE, Survey
from ....sandbox.shared import data
from ....signatures.previews import ROW_WIDTH, call_text, cut, preview, type_name
from ....signatures.secret_values import COLLECTIONS, fields, learn
from ....storage.encoding import encoding_of
from ....storage.secret_names import level, of_argument, of_entry, of_mapping, of_result, words_of
from ... import masking
from ...bound_call import BoundCall
from ...llm import models
from . import files, texts
from .choosing import Sample, choose
from .types_only import type_text

_ROOM, _ROOM_IF_SMALL, _ROOM_OF_STATE = 12_000, 1500, 400
_LONG_TEXT, _CELL_ROOM = 120, 100
_COLUMNS_SHOWN, _PLACES_VISITED, _CELLS_SURVEYED = 100, 200, 3_000_000


class Place(NamedTuple):
    """A value, with the expression that reaches it and the name by which it may be a secret."""

    path: str
    name: str
    value: Any
    #: Whether the call itself gives it, so that it may name a file.
    is_given: bool = False


class DataView:
    """Puts one call's values into words, within the `samples` setting."""

    def __init__(self, bound: BoundCall) -> None:
        self._bound, self._redact = bound, masking.masker(bound.call)
        self._samples = bound.internals.settings.samples
        self._room = _ROOM_IF_SMALL if models.is_small(bound.internals) else _ROOM
        self._names = masking.argument_names(bound.call, len(bound.args))

    def value(self, value: Any, name: str = "", limit: int = 300) -> str:
        if not self._samples:
            return f"<{cut(self._redact(type_text(value)), limit * 3)}>"
        return preview(value, limit, name=name, redact=self._redact, items=self._samples)

    def whole(self, value: Any, name: str = "") -> str:
        """For a value that gets no samples, such as one in an example."""
        if not self._samples:
            return self.value(value)
        return preview(value, name=name, redact=self._redact, items=ROW_WIDTH)

    def call(self, args: Sequence[Any], kwargs: Mapping[str, Any], is_whole: bool = False) -> str:
        show = self.whole if is_whole else self.value
        return call_text(self._bound.method, args, kwargs, names=self._names, show=show)

    def of_call(self) -> str:
        """Samples of the items of its `map`, of its arguments and of the state."""
        bound = self._bound
        state = bound.call.transaction.snapshot(bound.internals)
        places = [
            *(Place(bound.name(i), self._names[i], v, True) for i, v in enumerate(bound.args)),
            *(Place(k, of_argument(bound.method, k), v, True) for k, v in bound.kwargs.items()),
        ]
        entries = [Place(f"self.{key}", key, state[key]) for key in itertools.islice(state, 50)]
        # A method may use little of the state, so only its frames get as much room as arguments.
        frames = [each for each in entries if data.library_of(type(each.value))]
        others = [each for each in entries if not data.library_of(type(each.value))]
        sections = []
        if (mapped := bound.call.data) and mapped.survey.total > 1:
            title = f"It is called for each of {mapped.survey.total:,} items"
            sections = [self._items(title, places[0].name, mapped.items, mapped.survey)]
        sections += self._sections([*places, *frames], self._room)
        return self._joined([*sections, *self._sections(others, _ROOM_OF_STATE)])

    def of_failure(self, places: list[Place]) -> str:
        """The values that a program had in hand when it failed."""
        if not places:
            return ""
        for place in places:
            learn(self._redact, place.value, place.name)
        lines = [f"{place.path} = {self.value(place.value, place.name, 600)}" for place in places]
        return self._joined([["When it failed:", *lines], *self._sections(places, self._room)])

    def _joined(self, sections: list[list[str]]) -> str:
        return cut("\n".join("\n  ".join(lines) for lines in sections if lines), self._room)

    def _sections(self, places: list[Place], room: int) -> list[list[str]]:
        """A section for each value that a preview cannot show, also within others."""
        places, sections = [*places], list[list[str]]()
        for place in itertools.islice(places, _PLACES_VISITED):
            if sum(len(line) for lines in sections for line in lines) < room:
                # A user's collection may raise anything, which is no reason for a call to fail.
                with contextlib.suppress(Exception):
                    sections.append(self._section(place, places))
        return sections

    def _section(self, place: Place, later: list[Place]) -> list[str]:
        path, name, value, is_given = place
        if self._redact.hides(value, name):
            return []
        if is_given and (start := files.start_of(self._bound.internals, value)):
            names = [*words_of(name), of_result(self._bound.method)]
            if files.may_be_secret(value, start, names):
                return [f"The file at {path} has {start.size:,} bytes."]
            return self._file(path, start, later)
        if isinstance(value, str | bytes):
            is_long = len(value) > _LONG_TEXT and not level(name)
            return self._text(path, f"{path} has", value, later) if is_long else []
        if (columns := data.columns(value)) is not None:
            return self._data(place, columns)
        entries, items = fields(value), value
        if entries is not None:
            name, items = of_mapping(entries, name), entries.items()
            pairs = itertools.islice(items, ROW_WIDTH if len(entries) <= ROW_WIDTH else 1)
            later += [
                Place(self._path(path, key, entries is value), of_entry(key, name), item, is_given)
                for key, item in pairs
            ]
        elif isinstance(value, COLLECTIONS):
            # Rows get samples of their cells, so only a few other items are opened.
            first = enumerate(itertools.islice(value, 3 if len(value) <= 3 else 1))
            later += [Place(f"{path}[{at}]", name, item, is_given) for at, item in first]
        else:
            return []
        if not self._samples or len(items) == 0:
            return []
        if entries is not None and len(entries) <= ROW_WIDTH:
            whole = self.value(value, name, 2000)
            return [f"{path} is {whole}"] if whole != self.value(value, name) else []
        if entries is not None:
            survey = Survey(entries.values())
            chosen = choose(survey, entries.values(), self._samples)
            keys = [*itertools.islice(entries, chosen[-1].position + 1)]
            chosen = [each._replace(item={keys[each.position]: each.item}) for each in chosen]
            return self._listed(f"{path} has {len(entries):,} entries", name, chosen)
        if len(value) <= self._samples and "..." not in self.value(value, name):
            return []
        return self._items(f"{path} has {len(value):,} items", name, value, Survey(value))

    def _path(self, path: str, key: Any, is_mapping: bool) -> str:
        if not is_mapping:
            return f"{path}.{key}"
        return f"{path}[{preview(key, redact=self._redact) if self._samples else '...'}]"

    def _items(self, title: str, name: str, items: Iterable[Any], survey: Survey) -> list[str]:
        if not self._samples:
            return [f"{title}: {self.value([*itertools.islice(items, 20)], limit=1000)}"]
        chosen = choose(survey, items, self._samples)
        if not all(type(each.item) is dict for each in chosen):
            return self._listed(title, name, chosen)
        labels = [label for label in survey.columns if label is not WHOLE]
        lines = self._columns(dict.fromkeys(labels, ""), name, chosen)
        return [f"{title}, which are dicts. By key, {len(chosen)} that cover their shapes:", *lines]

    def _listed(self, title: str, name: str, chosen: list[Sample]) -> list[str]:
        learn(self._redact, [each.item for each in chosen], name)
        lines = [self.whole(each.item, name) + each.remark for each in chosen]
        return [f"{title}. These cover their shapes:", *lines]

    def _columns(self, columns: Mapping[Any, str], name: str, chosen: list[Sample]) -> list[str]:
        """For each column its type and the samples' cells, with how many share each one's shape."""
        learn(self._redact, [each.item for each in chosen], name)
        lines = []
        for label, kind in itertools.islice(columns.items(), _COLUMNS_SHOWN):
            cells = []
            for _, row, counts in chosen:
                own = of_entry(str(label), of_mapping(row, name))
                cell = self.value(row[label], own, _CELL_ROOM) if label in row else "absent"
                cells.append(f"{cell} ({counts[label]:,} like it)" if label in counts else cell)
            parts = [cut(self._redact(kind), 80), f"[{', '.join(cells)}]" * bool(cells)]
            shown = preview(label, 80, redact=self._redact)
            lines.append(f"{shown}: {', '.join(filter(None, parts))}")
        more = len(columns) - _COLUMNS_SHOWN
        return lines + [f"and {more:,} more"] * (more > 0)

    def _table(self, kinds: dict[Any, str], rows: Collection[Any], name: str) -> list[str]:
        chosen = choose(Survey(rows), rows, self._samples) if self._samples else []
        return self._columns(kinds, name, chosen)

    def _data(self, place: Place, columns: list[data.Column]) -> list[str]:
        path, name, value, _ = place
        index = data.index_of(value)
        if not data.is_frame(value):
            name = max(name, str(columns[0].label), key=level)
            is_secret = index and level(index.label)
            if is_secret or not self._samples or len(value) <= self._samples:
                return []
            rows = columns[0].head(_CELLS_SURVEYED // 20 ** (len(getattr(value, "shape", "1")) - 1))
            if index:  # A label such as "password" makes its value a secret.
                learn(self._redact, dict(zip(map(str, index.head(len(rows))), rows, strict=True)))
            return self._items(f"{path} has {len(value):,} items", name, rows, Survey(rows))
        if index:  # Its own label comes last, since the end of a name tells of a secret.
            columns = [index._replace(label=f"index:{index.label}"), *columns]
        kinds = {column.label: column.dtype for column in columns}
        shown = columns[:_COLUMNS_SHOWN] if self._samples else []
        cells = zip(*(each.head(_CELLS_SURVEYED // len(shown)) for each in shown), strict=True)
        labels = [column.label for column in shown]
        table = self._table(kinds, [dict(zip(labels, row, strict=True)) for row in cells], name)
        return [f"{path} is a {type_name(value)} with these columns:", *table]

    def _text(self, path: str, start: str, text: str | bytes, later: list[Place]) -> list[str]:
        title = f"{start} {len(text):,} {'characters' if isinstance(text, str) else 'bytes'}."
        if isinstance(text, bytes):
            encoding = encoding_of(text := text[: files.BYTES_READ])
            text = text.decode(encoding, "replace")
            if "\0" in text:
                return [f"{title} It is not text."]
            encoding += "-sig" * (text.startswith("\ufeff") and encoding == "utf-8")
            title, text = f"{title} Its encoding is {encoding}.", text.removeprefix("\ufeff")
        if found := texts.as_json(text):
            later.append(Place(f"(the {found[0]} in {path})", "", found[1]))
            learn(self._redact, found[1])
            return [f"{title} It is {found[0]}: {self.value(found[1])}"]
        phrase, *lines = texts.describe(text, self._redact, self._samples, self._room // 3) or [""]
        return [f"{title} {phrase}".rstrip(), *lines]

    def _file(self, path: str, start: files.Start, later: list[Place]) -> list[str]:
        if start.tables is None:
            part = f", of {start.size:,} bytes, begins with these" * (start.size > len(start.data))
            return self._text(path, f"The file at {path}{part or ' has'}", start.data, later)
        lines = [f"The file at {path} is a SQLite database."]
        for table, columns, rows in start.tables:
            named = [dict(zip((name for name, _ in columns), row, strict=False)) for row in rows]
            lines.append(f"The table {preview(table, redact=self._redact)}:")
            lines += (f"  {line}" for line in self._table(dict(columns), named, table))
        return lines
