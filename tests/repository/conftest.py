import contextlib
import io
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from portable import require_git
from recurgent import RecurgentError
from recurgent.cli.app import app
from recurgent.testing import ScriptedProvider


class Repository:
    """The working folder as a real git repository, with its store in `programs`."""

    def git(self, *words, check=True):
        require_git()
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        command = ["git", *identity, "-c", "commit.gpgsign=false", *words]
        return subprocess.run(command, capture_output=True, text=True, check=check).stdout

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "Change")

    def changes(self):
        return self.git("status", "--porcelain", "-uall").splitlines()

    def declare(self, source, file="service.py"):
        head = "from dataclasses import dataclass\nfrom recurgent import Agent\n"
        Path(file).parent.mkdir(exist_ok=True)
        Path(file).write_text(head + textwrap.dedent(source))

    def agent(self, *replies, kind="Parser", file="service.py", **settings):
        """An agent of the class as its file has it now. `self.asked` has its requests."""
        provider = ScriptedProvider(*replies)
        self.asked, self.names = provider.requests, runpy.run_path(file)
        return self.names[kind](provider=provider, **settings)

    def run(self, *words, status=0):
        """The output of a command."""
        with contextlib.redirect_stdout(io.StringIO()) as output:
            try:
                ended = app([*words], standalone_mode=False) or 0
            except RecurgentError as error:
                print(error)
                ended = 1
            finally:
                for name in ("service", "shop", "shop.parser"):
                    sys.modules.pop(name, None)
        assert ended == status, output.getvalue()
        return output.getvalue()


@pytest.fixture
def repo(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    repository = Repository()
    repository.git("init", "-qb", "main")
    Path("recurgent.toml").write_text('store = "programs"\n')
    return repository
