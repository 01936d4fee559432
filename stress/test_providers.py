"""The vendors' own SDKs, against a loopback service that misbehaves."""

import json
import time

import pytest

from fake_services import Fail, FakeModels, Raw, Say, Stall, body_for, send, serving
from recurgent import Agent, RecurgentError, tools
from recurgent.tools import context

from .harness import scaled
from .values import damaged_text, spoiled

ADD = "def add(self, amount):\n    self.total += amount\n    return self.total\n"
MODELS = {"messages": "claude-sonnet-5-5", "responses": "gpt-6.1-sol", "completions": "served"}


@pytest.fixture
def server():
    with FakeModels() as fake:
        yield fake


@pytest.fixture(params=MODELS)
def settings_for(request, monkeypatch):
    def settings(url):
        for name in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"):
            monkeypatch.setenv(name, url)
        route = {"base_url": url} if request.param == "completions" else {}
        return {"model": MODELS[request.param], "api_key": "not-a-key", "store": False, **route}

    return settings


def fault(chance, say):
    def misshapen(received):
        return Raw(json.dumps(spoiled(body_for(received, say), chance)).encode())

    def ends_early(received):
        body = json.dumps(body_for(received, say)).encode()
        return Raw(body[: chance.randrange(len(body))])

    return chance.choice(
        [
            Fail(chance.choice([400, 401, 404, 408, 429, 429, 500, 503, 529])),
            Say(say.text[: chance.randrange(len(say.text))], stop="cut"),
            Say(damaged_text(say.text, chance), verbatim=chance.random() < 0.5),
            Say("", stop=chance.choice(["end", "refusal", "filter", "unheard_of"])),
            Raw(chance.randbytes(200), {"Content-Type": chance.choice(["text/html", None])}),
            ends_early,
            *[misshapen] * 6,
        ]
    )


def test_nonsense_is_an_error_that_leaves_the_state(server, settings_for, chance, figure):
    failures, rounds = 0, scaled(300)
    for _ in range(rounds):
        agent = Agent("till", **settings_for(server.url)).remember(total=1)
        server.script(fault(chance, Say(ADD)))
        try:
            agent.add(2)
        except RecurgentError:
            failures += 1
            assert dict(agent.runtime_context) == {"total": 1}
            server.script(ADD)
            assert agent.add(2) == agent.total == 3
    figure(f"{rounds} faulty replies, {failures} errors")


def test_nonsense_in_a_tool_loop_is_a_structured_error(server, settings_for, chance):
    say = Say("Let me see.", calls=[("check-syntax", {"statements": ["p -> q"]})])
    for _ in range(scaled(100)):
        server.script(fault(chance, say), fault(chance, say), "Done.")
        try:
            with context.within(context.Context(settings_for(server.url))):
                tools.call("run-agent", {"task": "Check it.", "allowed_tools": ["check-syntax"]})
        except tools.ToolError as error:
            assert error.code != "INTERNAL_ERROR", error.__cause__


@pytest.mark.parametrize("trouble", [Fail(429), Stall(), Raw(b'{"id', {"Content-Length": 999})])
def test_passing_trouble_is_ridden_out(server, settings_for, trouble):
    server.script(trouble, ADD)
    agent = Agent("till", request_timeout=2, **settings_for(server.url)).remember(total=1)
    assert agent.add(2) == agent.total == 3


def test_a_reply_that_drips_for_ever_is_given_up(settings_for):
    def drip(handler):
        send(handler, b" ", headers={"Content-Length": 10**6})
        while True:
            time.sleep(0.05)
            handler.wfile.write(b" ")

    with serving(drip) as url:
        agent = Agent("till", request_timeout=0.3, **settings_for(url)).remember(total=1)
        with pytest.raises(RecurgentError, match="request_timeout"):
            agent.add(2)
    assert agent.total == 1
