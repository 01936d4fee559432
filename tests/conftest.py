import contextlib
import json
import os
import sys
from pathlib import Path

import hypothesis
import pytest

from recurgent import Agent
from recurgent.sandbox.backends.wasm import component
from recurgent.storage.database import Database
from recurgent.testing import ScriptedProvider, forbid_model_requests

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")

TESTS = Path(__file__).parent
# What these test depends on the sandbox, so they run in each. The others use the default one.
IN_EACH_SANDBOX = ("sandbox", "runtime", "batch", "signatures", "auditing", "test_faults.py")
SANDBOXES = ["wasm"] if sys.platform == "win32" else ["process", "wasm"]
_WINDOWS_LACKS = {
    "kernel": "Windows has no kernel lock-down, which a program needs for {}",
    "posix": "Windows has no {}",
}


def pytest_sessionstart(session):
    if not hasattr(session.config, "workerinput"):
        component.path()  # Otherwise some test would wait for the build, and hear its progress.


def pytest_generate_tests(metafunc):
    test = metafunc.definition
    is_ours = test.path.is_relative_to(TESTS)
    if is_ours and test.path.relative_to(TESTS).parts[0] in IN_EACH_SANDBOX:
        kinds = ["wasm"] if test.get_closest_marker("wasm") else SANDBOXES
        metafunc.parametrize("backend", kinds, indirect=True)


def pytest_collection_modifyitems(items):
    for item in items if sys.platform == "win32" else ():
        for marker, words in _WINDOWS_LACKS.items():
            if found := item.get_closest_marker(marker):
                item.add_marker(pytest.mark.skip(words.format(*found.args)))
    if sys.platform != "win32":
        items[:] = [item for item in items if not _is_beyond_wasm(item)]


def _is_beyond_wasm(item):
    is_on_wasm = hasattr(item, "callspec") and item.callspec.params.get("backend") == "wasm"
    return is_on_wasm and item.get_closest_marker("kernel")


@pytest.fixture(scope="session")
def can_link(tmp_path_factory):
    link = tmp_path_factory.mktemp("links") / "link"
    with contextlib.suppress(OSError):
        link.symlink_to("target")
    return link.is_symlink()


@pytest.fixture(autouse=sys.platform == "win32")
def on_windows(home, can_link, monkeypatch, tmp_path):
    """Tests take UTF-8 and plain line ends for granted, and are skipped where they need a link."""

    def open_plainly(path, mode="r", buffering=-1, encoding=None, errors=None, newline=None):
        if "b" not in mode and encoding in (None, "locale"):
            encoding, newline = "utf-8", newline if "r" in mode else newline or ""
        return open(path, mode, buffering, encoding, errors, newline)

    def skip(*_, **__):
        pytest.skip("Windows makes no symbolic links outside developer mode, and Wine makes none")

    monkeypatch.setattr(Path, "open", open_plainly)
    if not can_link:
        monkeypatch.setattr(os, "symlink", skip)
    # Wine keeps a descriptor for each look at a database that is open, and would run out of them.
    with contextlib.ExitStack() as connections:

        def open_until_the_end(database, open=Database._open):
            connection = open(database)
            if Path(database.path).is_relative_to(tmp_path):
                connections.callback(connection.close)
            return connection

        monkeypatch.setattr(Database, "_open", open_until_the_end)
        yield


@pytest.fixture(autouse=True)
def backend(request, home, monkeypatch):
    """The kind of sandbox that the test's agents get, unless they name one."""
    if not hasattr(request, "param"):
        return SANDBOXES[0]
    monkeypatch.setenv("RECURGENT_SANDBOX", request.param)
    return request.param


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Each test has a home and a working directory of its own, and none of the user's keys."""
    for name in list(os.environ):
        if name.startswith(("RECURGENT_", "ANTHROPIC_", "OPENAI_", "VOYAGE_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("RECURGENT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("RECURGENT_EMBEDDINGS", "off")
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    return tmp_path / "home"


@pytest.fixture
def no_model():
    with forbid_model_requests():
        yield


@pytest.fixture
def scripted():
    """`agent, provider = scripted(replies, **settings)`"""

    def make(*replies, role="helper", **settings):
        provider = ScriptedProvider(*replies)
        return Agent.for_(role, provider=provider, **settings), provider

    return make


@pytest.fixture
def log_lines(home):
    return lambda: [
        json.loads(line) for line in (home / "recurgent.jsonl").read_text().splitlines()
    ]
