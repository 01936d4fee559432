import sys
import textwrap
from pathlib import Path

import pytest


@pytest.fixture
def project(monkeypatch):
    """`project({path: text})` writes files. Modules that came from them are imported afresh."""
    root = Path.cwd()
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name, module in [*sys.modules.items()]:
            found = getattr(module, "__dict__", {})
            if (
                str(root)
                in f"{found.get('__file__')} {getattr(found.get('__path__'), '_path', '')}"
            ):
                del sys.modules[name]

    def write(files):
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(textwrap.dedent(text))
        forget()

    write({"recurgent.toml": 'store = "programs"\n'})
    yield write
    forget()
