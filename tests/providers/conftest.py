import pytest

from fake_services import FakeModels
from recurgent import Agent


@pytest.fixture(autouse=True)
def server(home, monkeypatch):
    """Both vendors' addresses lead here, so no test can reach a live service."""
    with FakeModels() as fake:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", fake.url)
        monkeypatch.setenv("OPENAI_BASE_URL", fake.url)
        yield fake


@pytest.fixture
def key():
    # Not shaped like a vendor's, so that only knowing it can mask it.
    return "opaque-credential-0123456789"


@pytest.fixture
def agent_on(server, key):
    """`agent_on(api, *replies, **settings)`: an agent that speaks that API to the server."""

    def make(api, *replies, **settings):
        server.script(*replies)
        route = {
            "messages": {"model": "claude-sonnet-5-5"},
            "responses": {"model": "gpt-6.1-sol"},
            "completions": {"model": "served", "base_url": server.url},
        }[api]
        return Agent.for_("calculator", **{"api_key": key, **route, **settings})

    return make


@pytest.fixture(params=["messages", "responses", "completions"])
def api(request):
    return request.param
