import gc
import json
import os
import random
from pathlib import Path

import pytest

from fake_services import FakeModels, Say, send, serving

from .harness import HANG_SECONDS, SEED
from .values import Sampler

ROOT = Path(__file__).parents[1]
KEPT_VARIABLES = ("PATH", "LANG", "LD_LIBRARY_PATH", "PYTEST_CURRENT_TEST", "SCALE", "SEED")
FIGURES = []


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Nothing of the user's is within reach: no key, address, home or working directory."""
    for name in os.environ.keys() - KEPT_VARIABLES:
        monkeypatch.delenv(name)
    for name, value in {
        "HOME": tmp_path / "user",
        "RECURGENT_HOME": tmp_path / "home",
        "RECURGENT_EMBEDDINGS": "off",
        "HF_HUB_OFFLINE": "1",
        "PYTHONPATH": os.pathsep.join(map(str, [ROOT, ROOT / "tests"])),
    }.items():
        monkeypatch.setenv(name, str(value))
    (tmp_path / "user" / "work" / ".recurgent").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "user" / "work")
    return tmp_path / "home"


@pytest.fixture
def clean_heap():
    """For timing: one collection of what earlier tests left would outweigh a small job."""
    gc.collect()
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def chance(request):
    return random.Random(f"{SEED} {request.node.name}")


@pytest.fixture
def figure(request):
    """`figure(text)` adds a line to the summary of the run."""
    return lambda text: FIGURES.append(f"{request.node.name}: {text}")


@pytest.fixture
def services(monkeypatch, chance):
    """Stand-ins on the loopback for the two tools that need a service."""

    def embed(handler):
        handler.rfile.read(int(handler.headers["Content-Length"]))
        send(handler, {"data": [{"index": 0, "embedding": [0.6, 0.8]}]})

    def search(request):
        if request.schema:
            return json.dumps(Sampler(chance, lambda _: ["It is hot."])(request.schema))
        return Say("It is hot.", searches=[("page", "Kilns")])

    with serving(embed) as url, FakeModels() as models:
        models.script(search)
        for service, address in {"VOYAGE": url, "ANTHROPIC": models.url}.items():
            monkeypatch.setenv(f"{service}_BASE_URL", address)
            monkeypatch.setenv(f"{service}_API_KEY", "not-a-key")
        yield


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.timeout(10 * HANG_SECONDS))


def pytest_terminal_summary(terminalreporter):
    for line in FIGURES:
        terminalreporter.write_line(line)
