import sys
import textwrap
import types
from pathlib import Path

import pytest
from typer.testing import CliRunner

from recurgent.admin.declarations import load
from recurgent.cli.app import app
from recurgent.testing import ScriptedProvider


@pytest.fixture
def project(monkeypatch):
    """`project({path: text})` writes files. Modules that came from them are imported afresh."""
    root = Path.cwd()
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name, module in [*sys.modules.items()]:
            found = getattr(module, "__dict__", {})
            places = [found.get("__file__"), *getattr(found.get("__path__"), "_path", ())]
            if any(str(root) in str(place) for place in places):
                del sys.modules[name]

    def write(files):
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(textwrap.dedent(text))
        forget()

    write({"recurgent.toml": 'store = "programs"\n'})
    yield write
    forget()


class Shop:
    """A project with one module, `shop.py`, whose model is a script."""

    HEAD = '''\
from dataclasses import dataclass
from decimal import Decimal
from typing import *
from recurgent import Agent, judge
from shop_model import provider

class Shop(Agent):
    """Sells things."""
'''

    def __init__(self, write, provider):
        self.write, self.provider = write, provider

    def declare(self, members, settings="", after=""):
        members = textwrap.indent(textwrap.dedent(members), "    ")
        made = f"\n{textwrap.dedent(after)}\nshop = Shop(provider=provider, {settings})\n"
        self.write({"shop.py": self.HEAD + members + made})

    def replace(self, old, new, file="shop.py"):
        text = Path(file).read_text()
        assert old in text
        self.write({file: text.replace(old, new)})

    def script(self, **replies):
        self.provider.__init__(replies)

    def agent(self):
        self.write({})
        return load("shop").instances[0]

    def run(self, *words):
        """The command's exit status and output, with the project's modules imported afresh."""
        self.write({})
        done = CliRunner().invoke(app, ["programs", *words], catch_exceptions=False)
        return done.exit_code, done.stdout

    def build(self, **replies):
        self.script(**replies)
        status, said = self.run("build", "shop")
        assert status == 0, said
        return said

    def check(self, *words):
        """As `run`, and sees to it that no model is asked and no file changes."""
        self.script()
        before = self.files()
        found = self.run("check", *words)
        assert not self.provider.requests and self.files() == before
        return found

    def passes(self, *words):
        status, said = self.check(*words)
        assert status == 0 and "FAIL" not in said, said
        return said

    def fails(self, *words):
        """The lines that failed."""
        status, said = self.check(*words)
        assert status == 1, said
        return "\n".join(line for line in said.splitlines() if line.startswith("FAIL"))

    def files(self):
        paths = Path.cwd().parent.rglob("*")
        return {path: path.read_bytes() for path in paths if path.is_file()}


@pytest.fixture
def shop(project, monkeypatch):
    module = types.ModuleType("shop_model")
    module.provider = ScriptedProvider()
    monkeypatch.setitem(sys.modules, "shop_model", module)
    return Shop(project, module.provider)
