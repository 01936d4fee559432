"""Changes to `config.toml` that keep its comments, and the keys of other versions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import tomlkit

from ....errors import UsageError
from ....storage.files import read_text, rewrite
from .. import config
from ..root import Root
from ..scaffold import initialize

_FILE_LIMIT = 2**20


def set_discipline(root: Root, answers: Mapping[str, object]) -> None:
    with root.locked():
        current = config.load(root).discipline._asdict()
        initialize(root)
        if not (changes := {key: value for key, value in answers.items() if value != current[key]}):
            return
        document = tomlkit.parse(read_text(root.config, _FILE_LIMIT))
        name = _as_spelled("discipline", document)
        document.setdefault(name, tomlkit.table())
        table: Any = document[name]
        for key, value in changes.items():
            table[_as_spelled(key, table)] = value
        try:
            config.parse(text := document.as_string())
        except ValueError as error:
            raise UsageError(f"{root.config} is left as it is: {error}.") from error
        rewrite(root.config, text.encode())


def _as_spelled(key: str, table: Mapping[str, object]) -> str:
    return next((name for name in table if name.lower() == key), key)
