"""Streams of replies, and the lists of other MCP servers, with any one part damaged."""

import contextlib
import inspect
import json
import time

import pytest
from mcp_types import Tool

import recurgent_providers as providers
from fake_services import Events, FakeModels, Raw, Say, body_for, events_for
from recurgent.tools.mcp_client.client import McpServer, _Function
from recurgent_providers import hosted, text_calls, thinking
from recurgent_providers.base import ProviderError, Request, retry_after

from .harness import scaled
from .values import ODD_NUMBERS, ODD_TEXTS, damaged_text, spoiled

# Anthropic's SDK warns of a field of the wrong type.
pytestmark = pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")

ANSWER = "The kiln is hot."


@pytest.fixture(params=["anthropic", "openai", "compatible"])
def ask(request, monkeypatch):
    """`ask(reply)` gives the text that a provider makes of it, or None for a ProviderError."""
    monkeypatch.setattr(hosted, "TRIES", 1)

    def ask(reply, on_text=lambda text: None):
        server.script(reply)
        with contextlib.suppress(ProviderError):
            found = provider.complete(Request(model="m", system="", prompt="?", on_text=on_text))
            assert isinstance(found.refusal, str | None)
            return found.text

    with FakeModels() as server:
        provider = providers.load(request.param, server.url, "not-a-key")
        yield ask


def events(received):
    return [*events_for(received, Say(ANSWER, thinking="Is it?"))]


def test_a_stream_that_ends_early_never_gives_a_part_as_the_whole(ask):
    given = [ask(lambda received, end=end: Events(events(received)[:end])) for end in range(15)]
    assert {*given} == {None, ANSWER}


def test_a_damaged_stream_gives_a_reply_or_a_provider_error(ask, chance):
    def damaged(received):
        found = events(received)
        at = chance.randrange(len(found))
        found[at] = spoiled(found[at], chance)
        return Events([event for event in found if ascii(event.get("type")).isprintable()])

    for _ in range(scaled(120)):
        ask(damaged)


def test_any_number_as_a_count_of_tokens(ask):
    def counted(received, number):
        body = body_for(received, Say(ANSWER))
        return Raw(body | {"usage": dict.fromkeys(body["usage"], number)})

    for number in ODD_NUMBERS:
        assert ask(lambda received, number=number: counted(received, number)) in (None, ANSWER)


CALL = '<think>a</think>\n<tool_call>[{"name": "fire", "arguments": {"cone": 6}}]</tool_call>\n```'


def test_damaged_calls_in_text_and_long_ones_are_read_quickly(chance):
    for _ in range(scaled(1000)):
        text, at = damaged_text(CALL, chance), chance.randrange(len(CALL))
        if chance.random() < 0.1:
            text = CALL[:at] + CALL[at : at + chance.choice([1, 2, 8, 12])] * 10_000
        started = time.thread_time()
        calls = text_calls.calls_in(thinking.without_thinking(text), ["fire"])
        assert {call.name for call in calls} <= {"fire"}
        assert time.thread_time() - started < 0.5, text[:200]


def test_any_retry_after_is_a_wait_or_none(chance):
    dates = (damaged_text("Fri, 01 Jan 2100 00:00:00 +0100", chance) for _ in range(scaled(500)))
    for text in [*ODD_TEXTS, *map(str, ODD_NUMBERS), *dates]:
        seconds = retry_after({"retry-after": text})
        assert seconds is None or seconds >= 0, text


SCHEMA = {
    "type": "object",
    "properties": {
        "from": {"type": ["string", "null"], "description": "Who.", "default": "a"},
        "max-age": {"anyOf": [{"$ref": "#/$defs/Age"}, {"enum": [1, 2]}]},
        "rows": {"type": "array", "items": {"properties": {"id": {"type": "integer"}}}},
    },
    "required": ["max-age"],
    "oneOf": [{"required": ["rows"]}, {"properties": {"id": {}}, "required": ["id"]}],
    "allOf": [{"$ref": "#/$defs/Age"}],
    "additionalProperties": {"type": "string"},
    "$defs": {"Age": {"properties": {"next": {"$ref": "#/$defs/Age"}}}},
}


def test_any_schema_of_another_server_becomes_a_function(chance):
    server = McpServer(["never-started"])
    for _ in range(scaled(1500)):
        schema = spoiled(SCHEMA, chance)
        if len(json.dumps(schema)) < 3000:  # The SDK itself refuses the deepest.
            tool = Tool.model_construct(name="fire", input_schema=schema, output_schema=schema)
            assert inspect.signature(_Function(server, tool).host_tool("fire").call)
