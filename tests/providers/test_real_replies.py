"""Replies as servers really send them. They are scripted, and pass through the real SDKs."""

import asyncio
import enum
import json
import threading
from datetime import date
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

import recurgent
from fake_services import Events, Fail, Raw, Say, Stall, body_for, events_for
from recurgent import Agent, ContractViolationError, ProviderError, reasoning, tools
from recurgent.signatures import loose_json
from recurgent.testing import ScriptedProvider
from recurgent.tools import context
from recurgent_providers.base import retry_after
from recurgent_providers.text_calls import calls_in
from recurgent_providers.thinking import without_thinking

DOUBLE = "def double(self, x):\n    return 2 * x"
DRAFT = "def double(self, x):\n    return 3 * x"
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


class Colour(enum.Enum):
    TEAL = "teal"
    DARK_RED = "dark red"


class Greeter(Agent):
    @recurgent.judge
    def greet(self) -> str:
        """Say hello."""


def completion(content, finish="stop", **usage):
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": finish}
    return Raw({"choices": [choice], "usage": usage})


def plain(text):
    return Say(text, verbatim=True)


@pytest.mark.parametrize("draft", [DRAFT, f"```python\n{DRAFT}\n```"])
@pytest.mark.parametrize("tag", ["\n</think>\n\n", "</think>\n", "\r\n  </think>\r\n"])
def test_a_draft_before_a_lone_closing_tag_is_dropped(agent_on, api, draft, tag):
    assert agent_on(api, plain(f"{draft}{tag}{DOUBLE}")).double(4) == 8


@pytest.mark.parametrize(
    ("reply", "returns", "answer"),
    [
        ("Perhaps Lyon.\n</think>\n\nParis", str, "Paris"),
        ("Perhaps Lyon.</think>Paris", str, "Paris"),
        ("[1]\n</think>\n[2, 3]", list[int], [2, 3]),
        ('{"value": 1}\n</think>\n{"value": 2}', int, 2),
    ],
)
def test_thinking_is_dropped_from_answers_too(agent_on, api, reply, returns, answer):
    assert recurgent.ask(agent_on(api, reply), "Which?", returns) == answer


def test_a_judge_on_a_custom_provider_drops_thinking():
    @recurgent.judge(provider=ScriptedProvider("false\n</think>\ntrue"))
    def is_spam(text: str) -> bool:
        """Whether it is spam."""

    assert is_spam("Win!") is True


@pytest.mark.parametrize(
    "answer",
    [
        'def strip(self, text):\n    return text.split("</think>")[-1]',
        "def strip(self, text):\n    return text  # all after </think>",
        "The tag </think> ends it, as `</think>` does.",
        "Like this:\n<think>\nhm\n</think>\nand so on.",
        '{"code": "a.</think>b"}',
    ],
)
def test_an_answer_about_the_tag_stays_whole(answer):
    assert without_thinking(answer) == answer


@given(st.text().filter(lambda text: "think>" not in text), st.text('ab{}[]"\n '))
def test_any_thinking_is_dropped_with_or_without_its_opening_tag(thought, answer):
    answer = f"x{answer}"
    assert without_thinking(f"<think>{thought}</think>\n{answer}") == answer
    assert without_thinking(f"So {thought}\n</think>\n{answer}") == answer


@pytest.mark.parametrize("stop", ["error", "abort", "insufficient_system_resource", "unheard_of"])
def test_an_ending_that_is_no_finish_is_neither_run_nor_returned(agent_on, api, stop, home):
    agent = agent_on(api, Say(DOUBLE, stop=stop), cache=True)
    for call in (lambda: agent.double(4), lambda: recurgent.ask(agent, "What?")):
        with pytest.raises(ProviderError, match=stop) as raised:
            call()
        assert raised.value.retriable
    assert not [*home.rglob("*.py"), *home.glob("replies/*")]


def test_an_error_within_a_choice_is_no_reply(agent_on):
    choice = {"message": {"content": DOUBLE}, "error": {"message": "upstream fell over"}}
    with pytest.raises(ProviderError, match="upstream fell over"):
        agent_on("completions", Raw({"choices": [choice]})).double(4)


@pytest.mark.parametrize("finish", ["stop", "STOP", "eos", "eos_token", "end_turn"])
def test_other_words_for_a_finish_are_accepted(agent_on, finish):
    assert agent_on("completions", completion(DOUBLE, finish)).double(4) == 8


def test_content_in_parts_gives_its_text(agent_on):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": DRAFT}]}
    parts = [thought, {"type": "text", "text": DOUBLE[:9]}, {"type": "text", "text": DOUBLE[9:]}]
    assert agent_on("completions", completion(parts)).double(4) == 8


@pytest.mark.parametrize(
    "words",
    [
        "System role not supported",
        "Unsupported value: 'messages[0].role' does not support 'system' with this model.",
        "Developer instruction is not enabled for models/gemma-3-27b-it",
        "Conversation roles must alternate user/assistant/user/assistant/...",
    ],
)
def test_a_model_without_a_system_role_is_asked_once_and_remembered(agent_on, server, words):
    def reply(request):
        has_system = request.body["messages"][0]["role"] == "system"
        return Fail(400, words) if has_system and request.body["model"] == "served" else DOUBLE

    agent = agent_on("completions", reply)
    assert agent.double(4) == 8
    rejected, accepted = server.requests
    assert accepted.prompt == f"{rejected.system}\n\n{rejected.prompt}"
    assert accepted.schema == rejected.schema is not None
    recurgent.ask(agent, "Again?")
    recurgent.ask(agent.delegate("other", model="other"), "Again?")
    assert [each.body["messages"][0]["role"] for each in server.requests[2:]] == ["user", "system"]


def test_a_server_that_lacks_everything_is_asked_about_each_thing_once(agent_on, server):
    def reply(request):
        if request.body["messages"][0]["role"] == "system":
            return Fail(400, "System role not supported")
        unknown = sorted(request.body.keys() & {"temperature", "response_format"})
        return Fail(400, f"Unknown parameter {unknown[0]}") if unknown else plain(DOUBLE)

    assert agent_on("completions", reply, store=False).double(4) == 8
    assert agent_on("completions", reply, store=False).double(4) == 8
    assert len(server.requests) == 5


CALL = {"name": "check-syntax", "arguments": {"statements": ["p -> q"]}}


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(CALL),
        f"```json\n{json.dumps(CALL)}\n```",
        f"I will check.\n<tool_call>\n{json.dumps(CALL)}\n</tool_call>",
        f"[TOOL_CALLS]{json.dumps([CALL])}",
        json.dumps({"name": CALL["name"], "parameters": CALL["arguments"]}),
        json.dumps(CALL | {"arguments": json.dumps(CALL["arguments"])}),
    ],
)
def test_a_tool_call_in_the_text_is_made(server, content):
    server.script(content, "It is well formed.")
    with context.within(context.Context({"base_url": server.url, "model": "served"})):
        report = tools.call("run-agent", {"task": "Check.", "allowed_tools": ["check-syntax"]})
    assert report["final_answer"] == "It is well formed."
    called, result = server.requests[1].body["messages"][-2:]
    assert called["tool_calls"][0]["id"] == result["tool_call_id"]
    assert "p -> q" in result["content"]


@pytest.mark.parametrize(
    "text", [f"You could send {json.dumps(CALL)}.", '{"name": "Ada", "arguments": 2}', "[]", "7"]
)
def test_an_answer_that_only_resembles_a_call_is_none(text):
    assert calls_in(text, ["check-syntax"]) == ()


@given(st.lists(st.dictionaries(st.text(), JSON), min_size=1, max_size=3), JSON)
def test_any_arguments_survive_and_no_json_breaks_the_search(arguments, junk):
    text = "\n".join(json.dumps({"name": "f", "arguments": each}) for each in arguments)
    assert [json.loads(call.arguments) for call in calls_in(text, ["f"])] == arguments
    assert calls_in(json.dumps(junk), ["f"]) == ()


@pytest.mark.parametrize("first", [None, Fail(429, headers={"Retry-After": 30})])
def test_a_cancelled_call_closes_its_request_and_none_follows(agent_on, server, api, first):
    agent = agent_on(api, "Warm.", first or (stall := Stall()), request_timeout=60)
    recurgent.ask(agent, "Open a connection.")

    async def cancel():
        task = asyncio.ensure_future(recurgent.aio(agent.delegate(Greeter)).greet())
        while len(server.requests) < 2:
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])

    before = set(threading.enumerate())
    asyncio.run(cancel())
    assert first or stall.hung_up.wait(10)
    for thread in {*threading.enumerate()} - before:
        thread.join(10)
        assert not thread.is_alive()
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("reply", "returns", "answer"),
    [
        ("teal", Colour | None, Colour.TEAL),
        ("DARK_RED", Colour | None, Colour.DARK_RED),
        ("null", Colour | None, None),
        ("None", str | None, None),
        ("Dear [name], welcome", str | None, "Dear [name], welcome"),
        ("[name] is welcome", str | None, "[name] is welcome"),
        ("42", str | None, "42"),
        ("2026-03-09", date | None, date(2026, 3, 9)),
        ("b", Literal["a", "b", 3], "b"),
        ('As in [1], the answer is {"a": "b"}', dict[str, str], {"a": "b"}),
        ('It is {"a": "]}"} (see [2] and {this}).', dict[str, str], {"a": "]}"}),
        ("As in [1], the answer is [2, 3]. See [4].", list[int], [2, 3]),
        ('"Dark Red"', Colour, Colour.DARK_RED),
        ('{"k": ["TEAL", "Teal"]}', dict[str, list[Colour]], {"k": [Colour.TEAL] * 2}),
        ('"New york"', Literal["New York", "Oslo"], "New York"),
        ('"B"', Literal["b"] | str, "B"),
        ('{"k": "YES"}', {"properties": {"k": {"enum": ["yes"]}, "j": True}}, {"k": "yes"}),
    ],
)
def test_a_loose_answer_is_read_as_it_was_meant(agent_on, server, api, reply, returns, answer):
    assert recurgent.ask(agent_on(api, reply), "Which?", returns) == answer
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("reply", "returns"),
    [
        ("Either [1, 2] or [3, 4].", list[int]),
        ("[[1, 2], [3", list[int]),
        ('{"answer": "teal"}', str | None),
        ('"us "', Literal["us", "US"]),
        ('"Us"', Literal["us", "US"]),
        ("about five", int | None),
    ],
)
def test_an_ambiguous_answer_is_asked_for_again(agent_on, reply, returns):
    with pytest.raises(ContractViolationError):
        recurgent.ask(agent_on("completions", reply), "Which?", returns)


def test_a_tag_in_another_case_chooses_its_record(agent_on):
    class Cat(BaseModel):
        kind: Literal["big cat"]

    class Dog(BaseModel):
        kind: Literal["dog"]

    agent = agent_on("messages", '{"value": {"kind": "big Cat"}}')
    assert recurgent.ask(agent, "Which?", Dog | Cat) == Cat(kind="big cat")


@given(st.lists(st.lists(JSON) | st.dictionaries(st.text(), JSON), max_size=3), st.text('a"\\ ]'))
def test_json_among_prose_is_found_whole(values, prose):
    text = prose + prose.join(map(json.dumps, values)) + prose
    assert [*map(json.loads, loose_json.bracketed(text))] == values


def test_commentary_is_no_part_of_the_answer(agent_on):
    def reply(request):
        body = body_for(request, Say("Paris"))
        [final] = body["output"]
        aside = body_for(request, Say("Let me look. "))["output"][0] | {"phase": "commentary"}
        return Raw(body | {"output": [aside, final | {"phase": "final_answer"}]})

    assert recurgent.ask(agent_on("responses", reply), "Which?") == "Paris"


def test_a_reasoning_model_gets_max_completion_tokens_once_it_has_said_so(agent_on, server):
    def reply(request):
        if "max_tokens" in request.body:
            words = "'max_tokens' is not supported with this model. Use 'max_completion_tokens'."
            return Fail(400, f"Unsupported parameter: {words}")
        return "Whole." if "max_completion_tokens" in request.body else Say("Ha", stop="cut")

    agent = agent_on("completions", reply)
    assert [recurgent.ask(agent, "What?") for _ in range(2)] == ["Whole."] * 2
    assert ["max_tokens" in each.body for each in server.requests] == [0, 1, 0, 0, 0]


def test_tokens_written_to_openais_cache_cost_more(agent_on):
    def cost(written):
        def reply(request):
            body = body_for(request, Say("Yes.", input_tokens=10_000))
            body["usage"]["input_tokens_details"]["cache_write_tokens"] = written
            return Raw(body)

        recurgent.ask(agent := agent_on("responses", reply), "What?")
        return recurgent.usage(agent).usd

    assert cost(10_000) > cost(0) > 0


@pytest.mark.parametrize(
    ("trouble", "tokens"),
    [
        (Fail(400, "Schema is too complex for compilation."), 20),
        (Say('{"value": [9', stop="schema_enforcement_failed"), 40),
    ],
)
def test_a_schema_that_anthropic_cannot_enforce_is_described(agent_on, server, trouble, tokens):
    def reply(request):
        is_hard = request.schema and "array" in str(request.schema)
        return trouble if is_hard else '{"value": 7}' if request.schema else "[2, 3]"

    agent = agent_on("messages", reply)
    assert recurgent.ask(agent, "Primes?", list[int]) == [2, 3]
    assert '"type":"array"' in server.requests[1].system
    assert recurgent.usage(agent).output_tokens == tokens
    assert recurgent.ask(agent, "More?", list[int]) == [2, 3]
    assert recurgent.ask(agent, "One?", int) == 7
    assert [each.schema is None for each in server.requests] == [False, True, True, False]


def test_anthropic_is_asked_for_a_stream_and_a_broken_one_is_tried_again(agent_on, server):
    def overloaded(request):
        error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
        return Events([*[*events_for(request, Say(DRAFT))][:-2], error])

    assert agent_on("messages", overloaded, DOUBLE).double(4) == 8
    assert [each.body["stream"] for each in server.requests] == [True, True]


def test_a_stream_that_just_ends_is_no_reply(agent_on):
    agent = agent_on("messages", lambda request: Events([*events_for(request, Say(DRAFT))][:-2]))
    with pytest.raises(ProviderError, match="no usable reply"):
        agent.double(4)


def test_a_refusal_names_its_category(agent_on):
    def reply(request):
        details = {"type": "refusal", "category": "reasoning_extraction", "explanation": None}
        return Raw(body_for(request, Say(stop="refusal")) | {"stop_details": details})

    with pytest.raises(ProviderError, match=r"reasoning_extraction.*justification"):
        recurgent.ask(agent_on("messages", reply), "Think aloud.")


def test_a_mode_asks_for_a_justification_and_not_for_the_models_reasoning(server, key):
    fields = {"justification": "It follows.", "answer": "7", "finding": "Sound.", "code": ""}
    server.script(plain(json.dumps(fields | {"has_mistake": False, "score": 9})))
    solution = reasoning.solve("Why?", "reflection", model="claude-sonnet-5-5", api_key=key)
    assert (solution.answer, solution.steps[0].thought) == ("7", "It follows.")
    assert server.requests[0].schema["required"] == ["justification", "answer"]
    assert "your reasoning" not in str([each.body for each in server.requests])


@pytest.mark.parametrize(
    ("words", "read"), [(9000, 4096), (9000, 2050), (3000, 1500), (4400, 4096)]
)
def test_a_prompt_that_was_cut_silently_is_an_error(agent_on, words, read):
    agent = agent_on("completions", completion("Yes.", prompt_tokens=read))
    with pytest.raises(ProviderError, match=f"only {read:,} tokens.*OLLAMA_CONTEXT_LENGTH") as cut:
        recurgent.ask(agent, "clause " * words)
    assert not cut.value.retriable


@pytest.mark.parametrize(
    ("prompt", "read"), [("word " * 3000, 3010), ("=" * 90_000, 1500), ("word " * 9000, 12)]
)
def test_a_prompt_of_few_tokens_or_a_cached_one_is_not_taken_for_cut(agent_on, prompt, read):
    assert recurgent.ask(agent_on("completions", completion("Yes.", prompt_tokens=read)), prompt)


def test_only_a_first_draft_gets_a_low_temperature(agent_on, server):
    assert agent_on("completions", "def double(self, x): return x / 0", DOUBLE).double(4) == 8
    assert [each.body.get("temperature") for each in server.requests] == [0.2, None]


def test_a_model_that_takes_no_temperature_keeps_its_schema(agent_on, server):
    def reply(request):
        return (
            Fail(400, "'temperature' is unsupported") if "temperature" in request.body else DOUBLE
        )

    for _ in range(2):
        assert agent_on("completions", reply, store=False).double(4) == 8
    assert len(server.requests) == 3 and all(each.schema for each in server.requests)


def test_a_spent_quota_is_not_waited_for(server):
    def spent(request):
        return Fail(429, "No credit.", {"x-should-retry": "false"})

    server.script(spent)
    with pytest.raises(ProviderError, match="No credit") as raised:
        recurgent.ask(Agent("clerk", base_url=server.url, model="served"), "What?")
    assert (len(server.requests), raised.value.retriable) == (1, False)


@pytest.mark.parametrize(
    ("said", "seconds"),
    [("7", 7), ("0.5", 0.5), ("-1", 0), ("Wed, 21 Oct 2015 07:28:00 GMT", 0), ("soon", None)],
)
def test_retry_after_is_read_in_each_of_its_forms(said, seconds):
    assert retry_after({"retry-after": said}) == seconds


@given(st.text())
def test_no_retry_after_breaks_the_reading(said):
    assert (retry_after({"retry-after": said, "retry-after-ms": said}) or 0) >= 0
