import functools
import sys
import threading
import time

import pytest

import recurgent
import recurgent_providers
from recurgent import Agent, ProviderError, UsageError, notices

DOUBLE = "def double(self, x):\n    return 2 * x"


@pytest.mark.parametrize(
    ("model", "api"),
    [
        ("claude-haiku-5-5", "messages"),
        *((name, "responses") for name in ("gpt-6-luna", "o1", "o3-mini", "o4-mini", "chatgpt-4o")),
    ],
)
def test_the_model_name_chooses_the_service_and_its_key(server, monkeypatch, model, api):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "key-for-messages")
    monkeypatch.setenv("OPENAI_API_KEY", "key-for-responses")
    server.script(DOUBLE)
    assert Agent("calculator", model=model).double(4) == 8
    [request] = server.requests
    assert (request.api, request.body["model"]) == (api, model)
    assert [v.split()[-1] for v in request.headers.values() if "key-" in v] == [f"key-for-{api}"]


@pytest.mark.parametrize("model", ["local", "local:some/file.gguf"])
def test_local_names_mean_the_embedded_model(model):
    assert recurgent_providers.choose(None, model, None) == ("local", model)


@pytest.mark.parametrize("model", ["llama3", "o200k", "localhost", "claude"])
def test_an_unknown_model_name_says_how_to_place_it(model):
    with pytest.raises(UsageError, match="give `base_url` or `provider`"):
        Agent("calculator", model=model)


def test_a_named_provider_takes_any_model_name(server, key):
    server.script(DOUBLE)
    assert Agent("calculator", provider="openai", model="ft:mine", api_key=key).double(1) == 2
    assert (server.requests[0].api, server.requests[0].body["model"]) == ("responses", "ft:mine")


@pytest.mark.parametrize(
    ("keys", "model"),
    [
        ({"ANTHROPIC": "first-key", "OPENAI": "second-key"}, "claude-sonnet-5-5"),
        ({"OPENAI": "second-key"}, "gpt-6.1-sol"),
        ({"ANTHROPIC": " ", "OPENAI": "second-key"}, "gpt-6.1-sol"),
    ],
)
def test_the_default_follows_the_keys_and_is_said_once(server, monkeypatch, capsys, keys, model):
    notices.notice_once.cache_clear()
    for vendor, value in keys.items():
        monkeypatch.setenv(f"{vendor}_API_KEY", value)
    server.script(DOUBLE)
    assert [Agent(role).double(2) for role in ("first", "second")] == [4, 4]
    assert [request.body["model"] for request in server.requests] == [model, model]
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count(f"using the model {model}")) == ("", 1)


def test_without_a_key_the_default_is_the_embedded_model():
    assert recurgent_providers.choose(None, None, None) == ("local", "local")


def test_a_chosen_model_is_not_announced(agent_on, capsys):
    notices.notice_once.cache_clear()
    assert agent_on("messages", DOUBLE).double(1) == 2
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(("model", "name"), [("claude-x", "ANTHROPIC"), ("gpt-x", "OPENAI")])
def test_a_missing_key_is_named_before_any_request(server, model, name):
    with pytest.raises(ProviderError, match=f"Set {name}_API_KEY"):
        Agent("calculator", model=model).double(1)
    assert server.requests == []


def test_a_base_url_needs_a_model(server):
    with pytest.raises(UsageError, match="`base_url` needs `model`"):
        Agent("calculator", base_url=server.url)


@pytest.mark.parametrize("provider", [None, "openai", "anthropic"])
@pytest.mark.parametrize("given", [None, "key-given-for-it"])
def test_a_base_url_gets_no_credential_from_the_environment(server, monkeypatch, provider, given):
    for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID", "CUSTOM_HEADERS"):
        value = "Authorization: ambient\nX-Gateway: ambient" if "HEADERS" in name else "ambient"
        monkeypatch.setenv(f"ANTHROPIC_{name}", value)
        monkeypatch.setenv(f"OPENAI_{name}", value)
    server.script("Hello")
    agent = Agent("greeter", provider=provider, model="gpt-x", base_url=server.url, api_key=given)
    assert recurgent.ask(agent, "Greet.") == "Hello"
    [request] = server.requests
    assert request.api == ("messages" if provider == "anthropic" else "completions")
    assert "ambient" not in str(request.headers)
    sent = request.headers.get("x-api-key") or request.headers["authorization"]
    assert sent.split()[-1] == (given or "none")


def test_the_vendors_own_address_keeps_its_custom_headers(agent_on, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Gateway: wanted")
    assert recurgent.ask(agent_on("messages", "Hello"), "Greet.") == "Hello"
    assert server.requests[0].headers["x-gateway"] == "wanted"


def test_threads_and_settings_share_one_embedded_provider(monkeypatch):
    from recurgent_providers import embedded

    monkeypatch.setattr(embedded, "Embedded", lambda: time.sleep(0.05) or object())
    fresh = functools.cache(recurgent_providers._embedded.__wrapped__)
    monkeypatch.setattr(recurgent_providers, "_embedded", fresh)
    loaded = []

    def load(number):
        loaded.append(recurgent_providers.load("local", None, f"key {number}"))

    threads = [threading.Thread(target=load, args=[number]) for number in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(loaded), len(set(loaded))) == (8, 1)


def test_a_missing_local_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(ProviderError, match=r"`local` extra.*ANTHROPIC_API_KEY") as raised:
        Agent("calculator", model="local:absent.gguf").double(1)
    assert not raised.value.retriable


def test_a_custom_provider_can_wrap_a_built_in_one(server, key):
    class Wrapper:
        def generate_code(self, **request):
            self.reply = recurgent_providers.load("anthropic", api_key=key).generate_code(**request)
            return self.reply

    server.script(DOUBLE)
    wrapper = Wrapper()
    assert Agent("calculator", provider=wrapper, model="claude-x").double(3) == 6
    assert wrapper.reply == DOUBLE
