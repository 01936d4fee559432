import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from fake_services import FakeModels

PROGRAMS = {
    "double": "def double(self, x):\n    print('doubling')\n    return 2 * x",
    "spin": "def spin(self):\n    while True: pass",
    "note": "def note(self, x):\n    self.notes.append(x)\n    pause()\n    return self.notes",
    "shout": "def shout(self, x): return ask(f'Shout {x}')",
    "side": "def side(self, x):\n    with ThreadPoolExecutor() as pool:\n"
    "        return [*pool.map(ask, 'ab')]",
    "topic": "Weather.",
    None: "HELLO",
}
START = """
import os, sys
import recurgent
from recurgent import Agent
@recurgent.judge
def topic(text: str) -> str:
    "The topic."
"""


@pytest.fixture
def server(home, monkeypatch):
    """A scripted model behind the real SDK, for the processes that a test starts."""
    with FakeModels() as fake:
        fake.script(lambda request: PROGRAMS[request.method])
        monkeypatch.setenv("RECURGENT_BASE_URL", fake.url)
        monkeypatch.setenv("RECURGENT_MODEL", "scripted")
        yield fake


@pytest.fixture
def run(server):
    """`run(code, before)` gives what a new process printed. It must end well, and soon."""

    def run(code, before="", environment=(), **options):
        script = Path("script.py").absolute()
        script.write_text(textwrap.dedent(before) + START + textwrap.dedent(code))
        variables = {k: v for k, v in (os.environ | dict(environment)).items() if v is not None}
        outputs = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        done = subprocess.run(
            [sys.executable, script], env=variables, text=True, timeout=90, **outputs
        )
        run.said = (done.stderr or "").replace("doubling\n", "")
        assert done.returncode == 0 and "Traceback" not in run.said, run.said
        return done.stdout.split()

    return run
