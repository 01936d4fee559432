import importlib.util
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
from typer.testing import CliRunner

from recurgent.cli.app import app


@pytest.fixture
def run_export():
    """`run_export(source, script)` gives what the script prints, with Recurgent out of reach."""

    def run(source, script):
        Path("exported.py").write_text(source)
        code = f"import sys; sys.modules['recurgent'] = None\nfrom exported import *\n{script}"
        return subprocess.check_output([sys.executable, "-B", "-c", code], text=True).strip()

    return run


@pytest.fixture
def load(monkeypatch):
    """`load(source)` imports it from a file of its own, and gives the module."""

    def load(source, name=None):
        name = name or f"module_{uuid.uuid4().hex}"
        Path(f"{name}.py").write_text(source)
        spec = importlib.util.spec_from_file_location(name, Path(f"{name}.py").resolve())
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, name, module)
        spec.loader.exec_module(module)
        return module

    return load


@pytest.fixture
def command(monkeypatch):
    """`command(*arguments)` runs `recurgent export`, and gives what it prints."""
    monkeypatch.setattr(sys, "path", [*sys.path])

    def run(*arguments):
        done = CliRunner().invoke(app, ["export", *arguments], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    return run
