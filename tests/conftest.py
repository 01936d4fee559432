import json
import os

import hypothesis
import pytest

from recurgent import Agent
from recurgent.testing import ScriptedProvider, forbid_model_requests

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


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
