"""Answers that are easily misread. The replies are scripted."""

import threading

import pytest

import recurgent
from fake_services import FakeModels
from recurgent import Agent, ProviderError
from recurgent.testing import ScriptedProvider
from recurgent_providers import Provider


def test_thinking_is_dropped_only_once():
    answer = "It ends with this line:\n</think>\nThat is all."
    with FakeModels() as server:
        server.script(f"<think>Which tag?</think>{answer}")
        agent = Agent("teacher", base_url=server.url, model="scripted")
        assert recurgent.ask(agent, "How does thinking end?") == answer


def test_a_number_too_long_to_print_is_asked_again_under_a_schema():
    agent = Agent("counter", provider=ScriptedProvider("9" * 5000, "[1]"))
    assert recurgent.ask(agent, "Which?", {"type": "array"}) == [1]


def test_text_that_comes_after_the_error_of_a_stream_does_not_hide_it():
    class Late(Provider):
        scripted = True

        def complete(self, request):
            self.write = request.on_text
            request.on_text("Hel")
            has_begun.wait(10)
            raise OSError("The line broke.")

    @recurgent.judge(provider=(provider := Late()))
    def greet() -> str:
        """Say hello."""

    has_begun, before = threading.Event(), {*threading.enumerate()}
    pieces = recurgent.stream(greet)
    assert next(pieces) == "Hel"
    has_begun.set()
    for thread in {*threading.enumerate()} - before:
        thread.join(10)
    provider.write("Hello")
    with pytest.raises(ProviderError, match="broke"):
        next(pieces)
