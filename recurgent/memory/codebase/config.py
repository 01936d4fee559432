"""A memory folder's `config.toml`. Editor hooks load this, so it imports very little."""

from __future__ import annotations

import tomllib
from typing import Any, NamedTuple

from ...errors import UsageError
from ...storage.files import read_text
from .root import Root

_FILE_LIMIT = 2**20


class Memory(NamedTuple):
    episodic_ttl_days: int = 30
    max_episodes: int = 50_000
    lesson_floor: float = 0.2
    lesson_min_attempts: int = 3
    decay_lambda: float = 0.02
    decay_floor: float = 0.05
    enable_nudge: bool = True


class Discipline(NamedTuple):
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
    ignore: tuple[str, ...] = ()
    max_file_size: int = 2 * 2**20
    include_hidden: bool = False
    follow_symlinks: bool = False
    embeddings: str = "local"


class Config(NamedTuple):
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


def load(root: Root) -> Config:
    """A missing file gives the defaults. A broken one is a UsageError, lest a setting be lost."""
    try:
        return parse(read_text(root.config, _FILE_LIMIT))
    except (FileNotFoundError, NotADirectoryError):
        return Config()
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"{root.config} cannot be read: {error}. Correct or delete it.") from error


def parse(text: str) -> Config:
    """Unknown tables and keys are passed over, as other versions write some. Raises ValueError."""
    document = _lowered(tomllib.loads(text))
    tables: list[Any] = []
    for name, defaults in Config._field_defaults.items():
        table = document.get(name, {})
        if not isinstance(table, dict):
            raise ValueError(f"`{name}` must be a table, written [{name}]")
        given = _lowered(table)
        values = [
            _checked(key, given[key], default) if key in given else default
            for key, default in defaults._asdict().items()
        ]
        tables.append(defaults._make(values))
    return Config(*tables)


def _lowered(table: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in table.items()}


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
