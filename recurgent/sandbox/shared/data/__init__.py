"""The values of numpy, pandas, polars and Arrow. A library is imported when one of them is met.

Each library has a module here with these functions:

- `take_apart(value)` gives the name of a form and a list of simpler values;
- `build(form, parts)` reverses that, and trusts nothing;
- `columns(value)` describes what a frame or an array holds, and gives None for a scalar;
- `item(value)` gives a scalar as the standard library has it;
- `copy(value, copy_cell)` and `overwrite(target, source)` serve the values that can change.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

#: The libraries, each with the name that code usually imports it as.
ALIASES = {"numpy": "np", "pandas": "pd", "polars": "pl", "pyarrow": "pa"}
#: How many items a value may claim to have without bytes that hold them.
UNBACKED_LIMIT = 10_000_000

_MUTABLE = frozenset({"ndarray", "DataFrame", "Series", "Index", "ExtensionArray"})


class Column(NamedTuple):
    """A column of a frame, or all the items of an array."""

    label: Any
    dtype: str
    #: What programs treat alike, such as `number` for every width of integer and float.
    family: str
    #: Gives so many of the first items, or all for None.
    head: Callable[[int | None], list[Any]]


@functools.lru_cache(maxsize=2000)
def _library_of(kind: type) -> str | None:
    packages = (str(base.__module__).partition(".")[0] for base in kind.__mro__)
    return next((package for package in packages if package in ALIASES), None)


#: The library that a class, or a base of it, comes from.
library_of: Callable[[type], str | None] = _library_of


def is_mutable(kind: type) -> bool:
    names = {base.__name__ for base in kind.__mro__}
    return bool(library_of(kind) and names & _MUTABLE) and "MaskedConstant" not in names


def is_lazy(kind: type) -> bool:
    return kind.__name__ == "LazyFrame" and library_of(kind) == "polars"


@functools.cache
def module(library: str) -> Any:
    match library:
        case "numpy":
            from . import of_numpy

            return of_numpy
        case "pandas":
            from . import of_pandas

            return of_pandas
        case "polars":
            from . import of_polars

            return of_polars
        case "pyarrow":
            from . import of_pyarrow

            return of_pyarrow
    raise ValueError(f"{library!r:.40} is no library whose values cross")


def module_of(value: Any) -> Any:
    return module(library_of(type(value)) or "")


def columns(value: Any) -> list[Column] | None:
    """None unless the value is a frame or an array of one of the libraries."""
    return module_of(value).columns(value) if library_of(type(value)) else None


def plain(value: Any, rows: int | None = None) -> Any:
    """A scalar as the standard library has it, an array as a list, and a frame as a dict of lists.

    A pandas index other than the rows' numbers gives a series its keys, and a frame a column.
    """
    if (found := columns(value)) is None:
        return module_of(value).item(value) if library_of(type(value)) else value
    index = index_of(value)
    if not is_frame(value):
        cells = found[0].head(rows)
        if not index:
            return cells
        with contextlib.suppress(TypeError):  # pandas allows labels that cannot be a dict's keys.
            if len(by_label := dict(zip(index.head(rows), cells, strict=True))) == len(cells):
                return by_label
    table: dict[Any, Any] = {}
    for column in [index, *found] if index else found:
        label = f"{column.label}.{len(table)}" if column.label in table else column.label
        table[label] = column.head(rows)
    return table


def index_of(value: Any) -> Column | None:
    return module("pandas").index_of(value) if library_of(type(value)) == "pandas" else None


def title(kind: type) -> str:
    """A library's class as code usually spells it, such as `pd.DataFrame`."""
    package, *inner = str(kind.__module__).split(".")
    if package not in ALIASES:
        return kind.__name__
    return ".".join([ALIASES[package], *["ma"] * (inner[:1] == ["ma"]), kind.__name__])


def is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns") or bool(
        getattr(getattr(value, "dtype", None), "names", None)
    )


def refuse(value: Any) -> ValueError:
    return ValueError(
        f"a {library_of(type(value))} {type(value).__name__} cannot cross the sandbox"
    )


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)
