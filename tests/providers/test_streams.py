"""`recurgent.stream`, through the real SDKs. Replies are scripted."""

import asyncio
import threading
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field

import recurgent
from fake_services import Events, Fail, Raw, Say, Stall, body_for, events_for
from recurgent import Agent, ProviderError, UsageError
from recurgent.testing import ScriptedProvider
from recurgent_providers import Provider, Reply

TEXT = "Hello there, and welcome."


class Assistant(Agent):
    @recurgent.judge
    def reply(self, message: str) -> str:
        """Answer kindly."""

    @recurgent.judge
    def brief(self, message: str) -> Annotated[str, Field(max_length=5)]:
        """Answer in a word."""

    @recurgent.judge
    def mark(self, message: str) -> int:
        """Rate it."""


@pytest.fixture
def assistant_on(agent_on):
    return lambda *given, **settings: agent_on(*given, **settings).delegate(Assistant)


def in_step(text, **more):
    """A reply whose last word is sent only once `seen` is set."""
    seen, last = threading.Event(), len(text.split()) - 1
    return seen, Say(text, between=lambda number: number < last or seen.wait(20), **more)


def test_pieces_arrive_before_the_reply_has_ended_and_it_is_one_call(assistant_on, api, log_lines):
    seen, say = in_step(TEXT)
    assistant, pieces = assistant_on(api, say), []
    for piece in recurgent.stream(assistant.reply, message="Hi"):
        pieces.append(piece)
        seen.set()
    assert len(pieces) > 1 and "".join(pieces) == TEXT
    [line] = log_lines()
    assert (line["method"], line["result"], line["output_tokens"]) == ("reply", TEXT, 20)


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_async_for_leaves_the_loop_free(assistant_on, api, is_wrapped):
    seen, say = in_step(TEXT)
    assistant = assistant_on(api, say)
    reply = (recurgent.aio(assistant) if is_wrapped else assistant).reply

    async def read():
        asyncio.get_running_loop().call_later(0.2, seen.set)
        return [piece async for piece in recurgent.stream(reply, "Hi")]

    assert "".join(asyncio.run(read())) == TEXT and seen.is_set()


def test_a_plain_judge_streams_and_a_provider_that_cannot_gives_one_piece():
    @recurgent.judge(provider=ScriptedProvider({"greet": TEXT}))
    def greet(name: str) -> str:
        """Greet them."""

    async def read():
        return [piece async for piece in recurgent.stream(recurgent.aio(greet), "Ada")]

    assert [*recurgent.stream(greet, "Ada")] == asyncio.run(read()) == [TEXT]


def test_leaving_the_loop_cancels_the_call(assistant_on, api, log_lines):
    seen, say = in_step(TEXT)
    for _ in recurgent.stream(assistant_on(api, say).reply, "Hi"):
        break
    assert log_lines()[0]["error_type"] == "interrupted"
    seen.set()


def test_cancelling_an_async_loop_closes_the_request(assistant_on, server, api):
    assistant = assistant_on(api, stall := Stall())

    async def cancel():
        task = asyncio.ensure_future(anext(recurgent.stream(assistant.reply, "Hi")))
        while not server.requests:
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(cancel())
    assert stall.hung_up.wait(10)


@pytest.mark.parametrize("stop", ["cut", "error", "refusal"])
def test_a_reply_that_does_not_finish_ends_the_loop_with_an_error(assistant_on, server, api, stop):
    with pytest.raises(ProviderError):
        [*recurgent.stream(assistant_on(api, Say(TEXT, stop=stop), cache=True).reply, "Hi")]
    assert len(server.requests) == 1


def test_a_stream_that_breaks_off_is_an_error(assistant_on, api):
    assistant = assistant_on(api, lambda it: Events([*events_for(it, Say(TEXT))][:3]))
    with pytest.raises(ProviderError, match="no usable reply"):
        [*recurgent.stream(assistant.reply, "Hi")]


def test_thinking_is_never_given_and_a_replay_is_one_piece(assistant_on, api):
    assistant = assistant_on(api, Fail(429), Say(TEXT, thinking="A secret plan."), cache=True)
    assert "".join(recurgent.stream(assistant.reply, "Hi")) == TEXT
    assert [*recurgent.stream(assistant.reply, "Hi")] == [assistant.reply("Hi")] == [TEXT]


def test_thinking_without_an_opening_tag_is_an_error_once_and_then_held_back(assistant_on):
    seen = threading.Event()
    say = Say(f"A plan.\n</think>\n{TEXT}", between=lambda number: number < 2 or seen.wait(20))
    assistant = assistant_on("completions", say)
    with pytest.raises(ProviderError, match="thinking") as raised:
        for _ in recurgent.stream(assistant.reply, "Hi"):
            seen.set()
    assert raised.value.retriable
    assert "".join(recurgent.stream(assistant.reply, "Hi")) == TEXT


def test_commentary_is_not_streamed(assistant_on):
    def reply(request):
        aside = [*events_for(request, Say("Let me think."))][:-1]
        aside[0]["item"]["phase"] = "commentary"
        return Events(
            [*(each | {"output_index": 9} for each in aside), *events_for(request, Say(TEXT))]
        )

    assert "".join(recurgent.stream(assistant_on("responses", reply).reply, "Hi")) == TEXT


def test_a_server_that_ignores_or_refuses_streams_gives_one_piece(assistant_on, server, api):
    assistant = assistant_on(api, lambda request: Raw(body_for(request, Say(TEXT))))
    assert [*recurgent.stream(assistant.reply, "Hi")] == [TEXT]
    if api == "completions":
        server.script(lambda it: Fail(400, "Streaming is off") if "stream" in it.body else TEXT)
        assert [*recurgent.stream(assistant.reply, "Hi")] == [TEXT]


class Typist(Provider):
    def __init__(self, text):
        self.text = text

    def complete(self, request):
        for end in range(len(self.text)) if request.on_text else ():
            request.on_text(self.text[:end])
            threading.Event().wait(0.0002)
        return Reply(text=self.text)


@given(
    st.lists(st.sampled_from(['"', " ", "\n", "a", "<", "<b>", "\\", "é"]), max_size=8),
    st.booleans(),
)
def test_the_pieces_add_up_to_what_a_call_returns(parts, thinks):
    text = "<think>hm</think>" * thinks + "".join([*parts, "z", *parts])
    assistant = Assistant(provider=Typist(text), log=False)
    assert "".join(recurgent.stream(assistant.reply, "Hi")) == assistant.reply("Hi")


def test_only_a_text_judge_is_told_to_leave_out_json(assistant_on, server):
    assistant = assistant_on("completions", "7")
    assistant.reply("Hi"), assistant.mark("Hi")
    assert ["plain text" in each.system for each in server.requests] == [True, False]


def test_text_with_a_condition_is_checked_before_it_is_given(assistant_on, api):
    assert [*recurgent.stream(assistant_on(api, TEXT, "Hi").brief, "Hi")] == ["Hi"]


@pytest.mark.parametrize(("name", "words"), [("mark", "returns text"), ("add", "by a program")])
def test_anything_but_a_text_judge_is_refused_at_once(name, words):
    with pytest.raises(UsageError, match=words):
        recurgent.stream(getattr(Assistant(provider=ScriptedProvider()), name), "Hi")
