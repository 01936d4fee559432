"""A memory folder's `config.toml`. Editor hooks load this, so it imports very little."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...errors import UsageError
from ...storage.files import read_text
from .root import Root

_FILE_LIMIT = 2**20


class Memory(NamedTuple):
    """The `[memory]` table: how long episodes and lessons are kept."""

    episodic_ttl_days: int = 30
    max_episodes: int = 50_000
    lesson_floor: float = 0.2
    lesson_min_attempts: int = 3
    decay_lambda: float = 0.02
    decay_floor: float = 0.05
    enable_nudge: bool = True


class Discipline(NamedTuple):
    """The `[discipline]` table: what the hooks ask for, and which entries wait for review."""

    mode: str = "soft"
    global_fallback: bool = True
    reflect_cadence: str = "end"
    nudge_before_write: bool = True
    grounding_check: bool = False
    gate_window_secs: int = 180
    memory_mode: str = "auto"
    gate_require_nudge: bool = False
    quarantine_failure_ratio: float = 0.66
    quarantine_min_attempts: int = 5


class Index(NamedTuple):
    """The `[index]` table: which files are indexed, and whether they are embedded."""

    ignore: tuple[str, ...] = ()
    max_file_size: int = 2 * 2**20
    include_hidden: bool = False
    follow_symlinks: bool = False
    embeddings: str = "local"


class Config(NamedTuple):
    """The whole file, with a field for each table."""

    memory: Memory = Memory()
    discipline: Discipline = Discipline()
    index: Index = Index()  # type: ignore[assignment]


CHOICES = {
    "mode": ("soft", "strict"),
    "reflect_cadence": ("end", "every"),
    "memory_mode": ("auto", "review"),
    "embeddings": ("local", "true", "false"),
}
_SHARES = ("lesson_floor", "quarantine_failure_ratio")
_TABLE_OF = {key: name for name, table in Config._field_defaults.items() for key in table._fields}
#: The choices that hold a model back, and their keys. No slip may turn one of them off.
_RESTRAINTS = {"strict": "mode", "review": "memory_mode"}
#: What later versions of Thoth write, and Recurgent has no use for.
_THOTHS_LATER = re.compile(
    r"(watch|output|retrieve|enforcement|chroma)\..*|memory\.(cap_\w+_bytes|strict_content_policy)"
    r"|discipline\.(policies|compact_backup_keep|(background_review|reflect_debt)\w*|gate_"
    r"(window_(short|long)_secs|relevance_threshold|telemetry_enabled|bash_readonly_prefixes))"
)


def load(root: Root) -> Config:
    """A missing file gives the defaults. A broken one is a UsageError, lest a setting be lost."""
    try:
        return parse(read_text(root.config, _FILE_LIMIT))
    except (OSError, ValueError, RecursionError) as error:
        if not os.path.lexists(root.config) and not isinstance(error, PermissionError):
            return Config()
        raise UsageError(f"{root.config} cannot be read: {error}. Correct or delete it.") from error


def may_be_strict(root: Root) -> bool:
    """Whether a file that `load` refuses could have been meant to ask for strict mode."""
    try:
        return "strict" in _restraints_in(re.sub("#.*", "", read_text(root.config, _FILE_LIMIT)))
    except (OSError, ValueError):
        return True


def parse(text: str) -> Config:
    """Raises ValueError."""
    given: dict[str, dict[str, Any]] = {name: {} for name in Config._fields}
    for name, key, value in _flattened(tomllib.loads(text)):
        if _TABLE_OF.get(key) != name:
            _refuse_or_name(name, key, value)
        elif given[name].setdefault(key, value) != value:
            raise ValueError(f"`{key}` is set twice")
    if (mode := str(given["discipline"].get("mode")).lower()) in ("nudge", "off"):
        # Later versions of Thoth have these two in place of "soft".
        given["discipline"]["mode"] = "soft"
        if mode == "off":
            given["discipline"]["nudge_before_write"] = False
    tables: list[Any] = [
        table._replace(**{k: _checked(k, v, getattr(table, k)) for k, v in given[name].items()})
        for name, table in Config._field_defaults.items()
    ]
    return Config(*tables)


def _flattened(table: dict[str, Any], name: str = "") -> Iterator[tuple[str, str, Any]]:
    """Each value with its table's name and its key, both in lower case."""
    for key, value in table.items():
        if isinstance(value, dict) and key.lower() not in _TABLE_OF:
            yield from _flattened(value, f"{name}.{key.lower()}".lstrip("."))
        elif not name and key.lower() in Config._fields:
            raise ValueError(f"`{key}` must be a table, written [{key}]")
        else:
            yield name, key.lower(), value


def _refuse_or_name(table: str, key: str, value: Any) -> None:
    """A key that was meant as a setting is refused. Any other may be that of another version."""
    if key.replace("-", "_") not in _TABLE_OF and _THOTHS_LATER.fullmatch(f"{table}.{key}"):
        return
    from difflib import get_close_matches

    from ...notices import notice_once

    meant = [_RESTRAINTS[word] for word in _restraints_in(f"{key.replace('_', ' ')} {value}")]
    meant += get_close_matches(key[:100], _TABLE_OF, 1, 0.8)
    nearest = (meant or get_close_matches(key[:100], _TABLE_OF, 1, 0))[0]
    place = f"under [{table:.60}]" if table else "outside a table"
    fault = f"`{key:.60}` {place} is no setting. The nearest is `{nearest}`"
    fault += f" under [{_TABLE_OF[nearest]}]"
    if meant:
        raise ValueError(fault)
    notice_once(f"config.toml: {fault}.")


def _restraints_in(text: str) -> list[str]:
    """Those that the text names, even with a slip."""
    from difflib import get_close_matches

    words = set(re.findall(r"\w{1,20}", text.lower()))
    return [word for word in _RESTRAINTS if get_close_matches(word, words, 1, 0.7)]


def _checked(key: str, value: Any, default: Any) -> Any:
    if key in CHOICES:
        if (word := str(value).strip().lower()) in CHOICES[key]:
            return word
        wanted = " or ".join(f'"{choice}"' for choice in CHOICES[key])
    elif isinstance(default, bool):
        if isinstance(value, bool):
            return value
        wanted = "true or false"
    elif isinstance(default, tuple):
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            return tuple(value)
        wanted = "a list of strings"
    else:
        kind, most = type(default), 1 if key in _SHARES else 10**15
        if type(value) in (int, float) and 0 <= value <= most and kind(value) == value:
            return kind(value)
        wanted = f"a {'whole ' if kind is int else ''}number from 0 to {most:,}"
    raise ValueError(f"`{key}` must be {wanted}, not {value!r:.60}")
