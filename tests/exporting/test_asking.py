"""An export asks the model that its agent asked, at the same address, and holds no key."""

import asyncio
from typing import Annotated, Literal

import pydantic
import pytest

import recurgent
from fake_services import FakeModels
from recurgent import Agent, UsageError
from recurgent.project import own_settings_file
from recurgent.testing import ScriptedProvider

KEY, VENDOR_KEY = "opaque-credential-0123456789", "the-vendors-credential-9876543210"
CHAT = "def chat(self, text): return ask(text)"


def reply(request):
    programs = {"chat": CHAT, "size": "def size(self, text): return len(text)"}
    return programs.get(request.method, "happy")


@pytest.fixture
def own():
    with FakeModels() as server:
        server.script(reply)
        yield server


@pytest.fixture(autouse=True)
def vendor(home, monkeypatch):
    """Both vendors' addresses lead here, and both of their keys are at hand."""
    with FakeModels() as server:
        server.script(reply)
        for name in ("ANTHROPIC", "OPENAI"):
            monkeypatch.setenv(f"{name}_BASE_URL", server.url)
            monkeypatch.setenv(f"{name}_API_KEY", VENDOR_KEY)
        yield server


def asked(**settings):
    agent = Agent("helper", **settings)
    agent.chat("hi")
    return agent


@pytest.mark.parametrize("origin", ["keywords", "environment", "file", "command"])
@pytest.mark.parametrize(
    ("provider", "api"), [("openai", "completions"), ("anthropic", "messages")]
)
def test_it_asks_the_users_own_server(own, vendor, load, command, home, origin, provider, api):
    route = {"base_url": own.url, "model": "served", "provider": provider}
    with pytest.MonkeyPatch.context() as patch:
        if origin in ("environment", "command"):
            [patch.setenv(f"RECURGENT_{name.upper()}", value) for name, value in route.items()]
        if origin == "file":
            home.mkdir(exist_ok=True)
            own_settings_file().write_text("".join(f"{k} = '{v}'\n" for k, v in route.items()))
        agent = asked(**route if origin == "keywords" else {})
        source = command("helper") if origin == "command" else recurgent.export(agent)
        own_settings_file().unlink(missing_ok=True)
        patch.undo()
        patch.setenv("RECURGENT_API_KEY", VENDOR_KEY)
        patch.setenv("RECURGENT_MODEL", "claude-sonnet-5-5")
        assert load(source).Helper().chat("again") == "happy"
    last = own.requests[-1]
    assert (last.api, last.body["model"], vendor.requests) == (api, "served", [])
    assert "again" in str(last.prompt) and VENDOR_KEY not in str(last.headers)


def test_a_key_comes_from_where_it_runs_and_only_for_its_server(own, vendor, load, monkeypatch):
    source = recurgent.export(asked(base_url=own.url, model="served", api_key=KEY))
    assert KEY not in source
    helper, sent = load(source).Helper(), []
    for name, value in [("MODEL", "other"), ("API_KEY", KEY), ("BASE_URL", vendor.url)]:
        monkeypatch.setenv(f"RECURGENT_{name}", value)
        helper.chat("again")
        sent.append(own.requests[-1].headers["authorization"])
    assert (sent, vendor.requests) == (["Bearer none", f"Bearer {KEY}", "Bearer none"], [])


def test_credentials_in_the_address_stay_out(own, load, monkeypatch):
    url = own.url.replace("//", "//ann:p%40ss-word@")
    agent = asked(base_url=url, model="served")
    source, expected = recurgent.export(agent), own.requests[-1].headers["authorization"]
    assert own.url in source and "ann" not in source and "ss-word" not in source
    monkeypatch.setenv("RECURGENT_BASE_URL", url)
    load(source).Helper().chat("again")
    assert own.requests[-1].headers["authorization"] == expected
    query = "?api-version=2&key=abc&sig=def&x=Zq8vK2mN7pL4wR9tY3&access_token=ghi#jkl"
    source = recurgent.export(Agent("helper", base_url=own.url + query, model="served"))
    assert load(source).SETTINGS["base_url"] == f"{own.url}?api-version=2"


@pytest.mark.parametrize(("name", "model"), [("ANTHROPIC", "claude-x"), ("OPENAI", "gpt-x")])
def test_a_vendors_variable_gives_the_address_too(own, vendor, load, monkeypatch, name, model):
    monkeypatch.setenv(f"{name}_BASE_URL", own.url)
    helper = load(recurgent.export(asked(model=model))).Helper()
    helper.chat("there")
    monkeypatch.setenv(f"{name}_BASE_URL", vendor.url)
    helper.chat("elsewhere")
    assert [VENDOR_KEY in str(each.headers) for each in own.requests[-2:]] == [True, False]
    assert (own.requests[-1].body["model"], vendor.requests) == (model, [])


@pytest.mark.parametrize("model", ["local", "local:own.gguf", None])
def test_the_embedded_model_stays_the_model(load, monkeypatch, model):
    asked(provider=ScriptedProvider(CHAT, "hello"))
    with monkeypatch.context() as patch:
        [patch.delenv(f"{name}_API_KEY") for name in ("ANTHROPIC", "OPENAI")]
        source = recurgent.export(Agent("helper", model=model))
    with recurgent.testing.forbid_model_requests(), pytest.raises(recurgent.ProviderError):
        (module := load(source)).Helper().chat("again")
    assert {"provider": "local", "model": model or "local", "base_url": False} == module.SETTINGS


def test_a_provider_object_must_be_given_again(vendor, load):
    module = load(recurgent.export(asked(provider=ScriptedProvider(CHAT, "hello"))))
    with pytest.raises(UsageError, match=r"SETTINGS\['provider'\]"):
        module.Helper().chat("again")
    module.SETTINGS["provider"] = ScriptedProvider("two")
    assert (module.Helper().chat("again"), vendor.requests) == ("two", [])


@pytest.mark.parametrize(
    "code",
    [
        "def f(self, text): return Agent.for_('child').size(text)",
        "def f(self, text): return Agent('child').size(text)",
        "def f(self, text): return self.delegate('child').size(text)",
        "import recurgent\ndef f(self, text): return recurgent.Agent.for_('child').size(text)",
        "from recurgent import ask as a\ndef f(self, text): return len(a(text))",
    ],
)
def test_children_and_imported_names_use_the_same_server(own, vendor, load, code):
    own.script(code, reply)
    agent = Agent("helper", base_url=own.url, model="served", store=False)
    assert agent.f("hello") == 5
    before = len(own.requests)
    assert load(recurgent.export(agent)).Helper().f("again") == 5
    assert (len(own.requests) - before, vendor.requests) == (1, [])


def test_a_failed_call_undoes_what_a_child_did(scripted, load):
    programs = {
        "f": "def f(self, n):\n if 'kid' not in context: self.kid = Agent.for_('child')\n"
        " return self.kid.count() / n",
        "count": "def count(self):\n self.n = getattr(self, 'n', 0) + 1\n return self.n",
    }
    agent, provider = scripted(programs)
    agent.f(1)
    module = load(recurgent.export(agent))
    module.SETTINGS["provider"], helper = provider, module.Helper()
    assert helper.f(1) == 1
    with pytest.raises(ZeroDivisionError):
        helper.f(0)
    assert helper.f(1) == 2


class Critic(Agent):
    """Reads reviews."""

    shop: str = "Ayr"

    @recurgent.judge
    async def mood(
        self, review: Annotated[str, pydantic.Field(min_length=1)], password: str = ""
    ) -> Literal["happy", "sad"]:
        """How the writer feels."""

    def greet(self):
        return recurgent.ask(self, "Say hello.")


def test_a_judge_and_a_real_method_send_the_requests_that_they_sent(own, vendor, load):
    critic = Critic(base_url=own.url, model="served", purpose="sort the mail")
    for subject in (critic, load(recurgent.export(critic)).Critic()):
        subject.shop = "Uig"
        assert (asyncio.run(subject.mood("Fine.", KEY)), subject.greet()) == ("happy", "happy")
        with pytest.raises(UsageError, match="review"):
            asyncio.run(subject.mood(""))
    bodies = [each.body for each in own.requests]
    assert (bodies[:2], vendor.requests) == (bodies[2:], [])
    assert "Uig" in str(bodies[2]) and KEY not in str(bodies)
