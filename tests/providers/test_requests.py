import json
from dataclasses import dataclass

import pytest

import recurgent
from fake_services import Fail, Raw, Say
from recurgent import Budget, BudgetExceededError, ContractViolationError
from recurgent_providers.base import CODE_SCHEMA

DOUBLE = "def double(self, x):\n    return 2 * x"
ASK_THRICE = "def ponder(self):\n    return [ask('Why?') for _ in range(3)]"


@dataclass
class City:
    name: str
    people: int
    river: str | None = None


def test_a_program_is_written_once_and_reused(agent_on, server, api):
    agent = agent_on(api, DOUBLE)
    assert [agent.double(2), agent.double(5)] == [4, 10]
    [request] = server.requests
    assert (request.api, request.method, request.schema) == (api, "double", CODE_SCHEMA)


def test_anthropic_gets_structured_output_and_a_cached_system_prompt(agent_on, server):
    agent_on("messages", DOUBLE).double(1)
    body = server.requests[0].body
    assert body.keys() == {"model", "max_tokens", "system", "messages", "output_config", "stream"}
    assert body["output_config"] == {"format": {"type": "json_schema", "schema": CODE_SCHEMA}}
    assert body["system"][-1]["cache_control"] == {"type": "ephemeral"}
    assert [message["role"] for message in body["messages"]] == ["user"]


def test_openai_gets_a_strict_schema_and_stores_nothing(agent_on, server):
    agent_on("responses", DOUBLE).double(1)
    body = server.requests[0].body
    assert body.keys() == {"model", "instructions", "input", "text", "max_output_tokens", "store"}
    assert body["store"] is False
    assert body["text"]["format"]["strict"] is True


def test_the_cached_prefix_is_the_same_for_every_method(agent_on, server):
    agent = agent_on("messages", DOUBLE, "def name(self):\n    return 'calc'")
    assert (agent.double(1), agent.name()) == (2, "calc")
    assert server.requests[0].body["system"] == server.requests[1].body["system"]


@pytest.mark.parametrize("api", ["messages", "responses"])
def test_a_vendors_model_is_never_sent_sampling_parameters(agent_on, server, api):
    rejected = {"temperature", "top_p", "stop", "stop_sequences", "tool_choice", "tools"}

    def picky(text):
        return lambda request: Fail(400) if rejected & request.body.keys() else text

    agent = agent_on(api, picky("def double(self, x):\n    return x / 0"), picky(DOUBLE))
    assert agent.double(4) == 8
    assert len(server.requests) == 2


def test_thinking_is_no_part_of_the_reply(agent_on, api):
    draft = "def double(self, x):\n    return 3 * x"
    agent = agent_on(api, Say(DOUBLE, thinking=draft), Say("Yes.", thinking="No?"))
    assert agent.double(2) == 4
    assert recurgent.ask(agent, "Sure?") == "Yes."


def test_usage_counts_cached_tokens_once(agent_on, api, log_lines):
    agent = agent_on(api, Say(DOUBLE, input_tokens=1000, cached_tokens=900, output_tokens=50))
    agent.double(1)
    usage, [line] = recurgent.usage(agent), log_lines()
    assert (usage.model_calls, usage.input_tokens, usage.output_tokens) == (1, 1000, 50)
    assert (line["input_tokens"], line["output_tokens"], line["usd"]) == (1000, 50, usage.usd)


@pytest.mark.parametrize("api", ["messages", "responses"])
def test_the_default_models_have_a_price_that_caching_lowers(agent_on, api):
    def cost(cached):
        agent = agent_on(api, Say("Hi", input_tokens=10_000, cached_tokens=cached))
        recurgent.ask(agent, "Greet.")
        return recurgent.usage(agent).usd

    assert 0 < cost(9000) < cost(0) < 1


def test_tokens_written_to_anthropics_cache_count_as_input(agent_on):
    usage = {"input_tokens": 5, "cache_creation_input_tokens": 700, "output_tokens": 1}
    message = {"content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn"}
    agent = agent_on("messages", Raw(message | {"usage": usage}))
    assert recurgent.ask(agent, "Greet.") == "Hi"
    assert recurgent.usage(agent).input_tokens == 705


@pytest.mark.parametrize(
    ("api", "model"),
    [("messages", "claude-unlisted"), ("responses", "gpt-unlisted"), ("completions", "gpt-4o")],
)
def test_an_unknown_price_is_none_and_not_zero(agent_on, api, model):
    agent = agent_on(api, DOUBLE, model=model)
    agent.double(1)
    assert recurgent.usage(agent).usd is None


def test_text_is_asked_for_without_a_schema(agent_on, server, api):
    assert recurgent.ask(agent_on(api, 'Say "hi".\nTwice.'), "Greet.") == 'Say "hi".\nTwice.'
    assert server.requests[0].schema is None
    assert "JSON" not in server.requests[0].system


def test_a_list_travels_inside_an_object(agent_on, server, api):
    program = "def primes(self, n):\n    return ask(f'{n} primes', returns=list[int])"
    assert agent_on(api, program, '{"value": [2, 3]}').primes(2) == [2, 3]
    wanted = {"type": "array", "items": {"type": "integer"}}
    assert server.requests[1].schema["properties"] == {"value": wanted}


def test_a_dataclass_is_asked_for_with_every_field_required(agent_on, server, api):
    agent = agent_on(api, '{"name": "Oslo", "people": 7, "river": null}')
    assert recurgent.ask(agent, "A city?", City) == City("Oslo", 7)
    schema = server.requests[0].schema
    assert schema["required"] == ["name", "people", "river"]
    assert schema["additionalProperties"] is False


def test_an_open_dict_is_asked_for_in_words(agent_on, server, api):
    agent = agent_on(api, '```json\n{"a": 1, "value": 2}\n```')
    assert recurgent.ask(agent, "Count.", dict[str, int]) == {"a": 1, "value": 2}
    assert server.requests[0].schema is None
    assert '"additionalProperties":{"type":"integer"}' in server.requests[0].system


def test_an_answer_of_the_wrong_type_is_shown_back_and_then_given_up(agent_on, server, api):
    agent = agent_on(api, '{"value": ["two"]}', max_attempts=2)
    with pytest.raises(ContractViolationError, match="2 attempts"):
        recurgent.ask(agent, "Primes?", list[int])
    assert "two" in server.requests[1].prompt


def test_a_token_budget_stops_the_next_request(agent_on, server, api):
    agent = agent_on(api, ASK_THRICE, "Because.", budget=Budget(tokens=200))
    with pytest.raises(BudgetExceededError, match="200 tokens"):
        agent.ponder()
    assert len(server.requests) == 2


@pytest.mark.parametrize("api", ["messages", "responses"])
def test_a_dollar_budget_stops_the_next_request(agent_on, server, api):
    costly = Say("Because.", input_tokens=150_000)
    agent = agent_on(api, ASK_THRICE, costly, budget=Budget(usd=0.05))
    with pytest.raises(BudgetExceededError, match="US dollars"):
        agent.ponder()
    assert len(server.requests) == 2
    assert recurgent.usage(agent).usd > 0.05


def test_a_megabyte_argument_fits_a_small_window_and_arrives_whole(agent_on, server, api):
    def small_window(request):
        # Two characters a token is far worse than any real tokenizer.
        fits = len(json.dumps(request.body)) < 2 * 2048
        return "def ends(self, text):\n    return len(text), text[-3:]" if fits else Fail(400)

    assert agent_on(api, small_window).ends("x" * 999_997 + "end") == (1_000_000, "end")
    assert len(server.requests) == 1
