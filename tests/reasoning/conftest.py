import pytest

from recurgent.testing import ScriptedProvider
from recurgent.tools import context
from recurgent_providers import model_files


@pytest.fixture(autouse=True)
def default_storage(monkeypatch):
    for name in ("STORAGE_TYPE", "SQLITE_PATH"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def without_model(monkeypatch, tmp_path):
    """No key, no setting and no downloaded model. Fetching one fails the test."""
    monkeypatch.setattr(model_files, "folder", lambda: tmp_path / "models")
    monkeypatch.setattr(model_files, "obtain", lambda _: pytest.fail("A download began."))


@pytest.fixture
def judged():
    """`judged(replies)` scripts the model that the tools' judges get."""

    def script(*replies):
        provider = ScriptedProvider(*replies)
        context.current.set(context.Context({"provider": provider}))
        return provider

    yield script
    context.current.set(None)
