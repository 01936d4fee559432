import pytest

import recurgent
from fake_services import Fail, Raw, Say
from recurgent import Agent, ProviderError

DOUBLE = "def double(self, x):\n    return 2 * x"
CHATTY = f"Here it is:\n\n```python\n{DOUBLE}\n```\n\nIt doubles."


def plain(text, status=400):
    def reply(request):
        unknown = request.body.keys() - {"model", "messages"}
        return Fail(status, f"unknown field {unknown}") if unknown else text

    return reply


@pytest.mark.parametrize("status", [400, 422, 500, 501])
def test_a_server_that_rejects_response_format_is_asked_plainly(agent_on, server, status):
    agent = agent_on("completions", plain(CHATTY, status))
    assert agent.double(4) == 8
    server.requests.clear()
    server.script(plain("[2, 3]", status))
    assert recurgent.ask(agent, "Primes?", list[int]) == [2, 3]
    [request] = server.requests
    assert '"type":"array"' in request.system


def test_a_server_that_ignores_the_schema_still_gives_programs(agent_on):
    assert agent_on("completions", Say(CHATTY, verbatim=True)).double(4) == 8


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_server_that_may_ignore_the_schema_is_told_it_in_words(server, provider):
    server.script("[2, 3]")
    agent = Agent("mathematician", provider=provider, model="served", base_url=server.url)
    assert recurgent.ask(agent, "Primes?", list[int]) == [2, 3]
    assert '"type":"array"' in server.requests[0].system


def test_a_request_rejected_for_another_reason_does_not_give_up_schemas(agent_on, server):
    agent = agent_on("completions", Fail(400, "too long"), Fail(400, "too long"), DOUBLE)
    with pytest.raises(ProviderError, match="too long"):
        agent.double(1)
    assert agent.double(1) == 2
    assert server.requests[-1].schema is not None


def test_a_reply_with_no_usage_or_finish_reason_is_enough(agent_on):
    agent = agent_on("completions", Raw({"choices": [{"message": {"content": DOUBLE}}]}))
    assert agent.double(4) == 8
    assert recurgent.usage(agent) == recurgent.Usage(1, 0, 0, None)


def test_an_error_inside_a_200_is_quoted(agent_on):
    with pytest.raises(ProviderError, match="no model is loaded"):
        agent_on("completions", Raw({"error": "no model is loaded"})).double(1)


def test_more_room_is_more_than_the_servers_own_limit(agent_on, server):
    agent = agent_on("completions", Say("def", stop="cut", output_tokens=8000), DOUBLE)
    assert agent.double(1) == 2
    assert [request.limit for request in server.requests] == [None, 16_000]


def test_a_server_that_refuses_more_room_has_the_limit_named(agent_on):
    agent = agent_on("completions", Say(DOUBLE, stop="cut"), Fail(400, "the window is 2048"))
    with pytest.raises(ProviderError, match=r"cut off.*4,096 output tokens.*the window is 2048"):
        agent.double(1)
