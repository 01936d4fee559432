"""The files that a new memory folder starts with."""

from __future__ import annotations

import json
from pathlib import Path

from ...storage.files import write_atomically
from .config import CHOICES, Config
from .root import Root


def initialize(root: Root) -> list[Path]:
    """Write those that are missing, and return their paths."""
    texts = {
        root.config: config_text(Config()),
        root.facts: f"# {root.facts.name}\n",
        root.lessons: f"# {root.lessons.name}\n",
    }
    with root.locked():
        missing = [path for path in texts if not path.exists()]
        for path in missing:
            write_atomically(path, texts[path].encode())
    return missing


def config_text(config: Config) -> str:
    lines = []
    for name, table in config._asdict().items():
        lines.append(f"[{name}]")
        for key, value in table._asdict().items():
            choices = f"  # {' or '.join(CHOICES[key])}" if key in CHOICES else ""
            lines.append(f"{key} = {json.dumps(value, ensure_ascii=False)}{choices}")
        lines.append("")
    return "\n".join(lines)
