import socket
import traceback

import pytest

import recurgent
from fake_services import Fail, Raw, Say, Stall
from recurgent import Agent, InvalidCodeError, ProviderError

DOUBLE = "def double(self, x):\n    return 2 * x"
# What arrives of `return 2 * x + 1000`.
CUT = Say("def double(self, x):\n    self.ran = True\n    return 2 * x + 1", stop="cut")


def failure_of(agent, match=None):
    with pytest.raises(ProviderError, match=match) as raised:
        agent.double(1)
    assert raised.value.error_type == "provider"
    return raised.value


def test_a_refusal_gives_its_reason_is_not_retried_and_is_paid_for(agent_on, server, api):
    agent = agent_on(api, Say("Not this one.", stop="refusal"))
    assert not failure_of(agent, "declined to answer: Not this one").retriable
    assert (len(server.requests), recurgent.usage(agent).output_tokens) == (1, 20)


def test_a_filtered_reply_is_a_refusal(agent_on, server, api):
    failure_of(agent_on(api, Say(DOUBLE, stop="filter")), "declined to answer")
    assert len(server.requests) == 1


def test_a_cut_reply_that_parses_is_asked_for_again_with_more_room(agent_on, server, api):
    agent = agent_on(api, CUT, DOUBLE)
    assert agent.double(4) == 8
    assert "ran" not in agent.runtime_context
    first, second = server.requests
    assert second.limit > (first.limit or CUT.output_tokens)
    assert recurgent.usage(agent).model_calls == 2


def test_a_reply_cut_twice_names_the_limit_and_is_never_run_or_stored(agent_on, server, api, home):
    agent = agent_on(api, CUT)
    error = failure_of(agent, "cut off twice")
    assert f"{server.requests[1].limit:,} output tokens" in str(error)
    assert len(server.requests) == 2
    assert dict(agent.runtime_context) == {}
    assert list(home.rglob("*.py")) == []


def test_a_cut_answer_is_never_returned(agent_on, api):
    agent = agent_on(api, Say("The answer is 4", stop="cut"), "The answer is 42.")
    assert recurgent.ask(agent, "What is it?") == "The answer is 42."


def test_a_full_context_window_is_named_as_the_limit(agent_on):
    full = Say(DOUBLE, stop="model_context_window_exceeded")
    failure_of(agent_on("messages", full), "context window")


@pytest.mark.parametrize(
    ("api", "stop"), [("messages", "schema_enforcement_failed"), ("responses", "failed")]
)
def test_a_reply_that_the_service_disowns_is_not_used(agent_on, api, stop):
    assert failure_of(agent_on(api, Say(DOUBLE, stop=stop)), f"no usable reply.*{stop}").retriable


def test_a_passing_rate_limit_goes_unnoticed(agent_on, server, api):
    agent = agent_on(api, Fail(429), Fail(429), DOUBLE)
    assert agent.double(2) == 4
    assert (len(server.requests), recurgent.usage(agent).model_calls) == (3, 1)


@pytest.mark.parametrize(
    ("status", "words", "requests"),
    [
        (429, "limiting the rate", 3),
        (529, "overloaded", 3),
        (403, "does not let this API key", 1),
        (404, "does not know the model", 1),
    ],
)
def test_a_lasting_failure_is_explained_after_bounded_retries(
    agent_on, server, api, status, words, requests
):
    error = failure_of(agent_on(api, Fail(status, "the server's words")), words)
    assert "the server's words" in str(error)
    assert (len(server.requests), error.retriable) == (requests, requests > 1)


@pytest.mark.parametrize("padding", [0, 400, 600])
def test_a_rejected_key_appears_in_no_error_traceback_or_log(
    agent_on, server, api, key, home, padding
):
    agent = agent_on(api, Fail(401, f"{'.' * padding} Wrong key: {key}"), debug=True)
    error = failure_of(agent, "rejected the API key")
    written = "".join(traceback.format_exception(error)) + (home / "recurgent.jsonl").read_text()
    assert key[:6] not in written
    assert (len(server.requests), error.retriable) == (1, False)


@pytest.mark.parametrize("bad", ["first-half\nsecond-half", "first-half\u2026"])
def test_a_key_that_cannot_be_sent_is_not_quoted(agent_on, server, api, bad):
    error = failure_of(agent_on(api, DOUBLE, api_key=bad), "The API key holds")
    assert "first-half" not in "".join(traceback.format_exception(error))
    assert server.requests == []


def test_a_silent_service_times_out_and_the_next_call_works(agent_on, server, api):
    agent = agent_on(api, Stall(), request_timeout=0.2)
    assert failure_of(agent, r"within 0\.2 seconds.*`request_timeout`").retriable
    assert len(server.requests) == 3
    server.script(DOUBLE)
    assert agent.double(3) == 6


def test_a_server_that_is_down_is_named():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        agent = Agent("calculator", base_url=f"http://{address}/v1", model="served")
        assert failure_of(agent, f"{address} cannot be reached").retriable


@pytest.mark.parametrize(
    "reply",
    [
        Raw(b"<html>Sign in</html>", {"Content-Type": "text/html"}),
        Raw(b'{"id": '),
        Raw(b""),
        Raw([]),
        Raw({}),
        Raw({"choices": [], "status": "completed", "stop_reason": "end_turn"}),
        Raw({"choices": [{"message": {}}], "usage": {"completion_tokens": float("inf")}}),
        Raw({"choices": [{"message": {"refusal": {"why": "no"}}}]}),
    ],
    ids=["html", "half", "empty", "list", "bare", "hollow", "count", "refusal"],
)
def test_garbage_is_a_provider_error(agent_on, api, reply):
    assert failure_of(agent_on(api, reply), "does not follow its protocol|no usable").retriable


def test_a_reply_that_is_no_program_is_tried_max_attempts_times(agent_on, server, api):
    agent = agent_on(api, Say("I would rather chat!", verbatim=True), max_attempts=2)
    with pytest.raises(InvalidCodeError):
        agent.double(1)
    assert len(server.requests) == 2
