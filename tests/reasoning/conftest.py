import pytest

from recurgent.testing import ScriptedProvider
from recurgent.tools import context


@pytest.fixture(autouse=True)
def default_storage(monkeypatch):
    for name in ("STORAGE_TYPE", "SQLITE_PATH"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def judged():
    """`judged(replies)` scripts the model that the tools' judges get."""

    def script(*replies):
        provider = ScriptedProvider(*replies)
        context.current.set(context.Context({"provider": provider}))
        return provider

    yield script
    context.current.set(None)
