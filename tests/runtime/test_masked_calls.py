"""No secret reaches a prompt, the log or an error. Programs and callers get the real values."""

import dataclasses
import json
import pickle
import traceback

import pydantic
import pytest

import recurgent
from recurgent import Agent, judge
from recurgent.runtime import hosting, masking
from recurgent.runtime.masking.requests import masked_request
from recurgent.storage.redaction import MASK
from recurgent.testing import ScriptedProvider
from recurgent_providers.base import Exchange, Reply, Request, ToolCall, ToolResult, ToolSpec

PASSWORD, IN_URL, IN_STATE = "hunter" + "2x", "tr0ub" + "4dor", "open" + "-sesame"
TOKEN = "gh" + "p_" + "Ab1" * 12
ECHO = "def echo(self, value):\n    return value"


@pytest.fixture
def written(home):
    """The log, and what the provider was sent."""

    def read(provider=None):
        requests = provider.requests if provider else []
        return (home / "recurgent.jsonl").read_text() + repr(requests)

    return read


def told(error):
    return "".join(traceback.format_exception(error))


def test_a_login_leaves_no_secret_in_prompts_the_log_or_errors(scripted, written, log_lines):
    login = (
        "def login(self, user, password, token, url):\n"
        "    seen = [password, token, url, self.db_password]\n"
        "    if user != 'ann':\n"
        "        raise Refused(f'no: {seen} {url.split(\":\")[2][:9]}')\n"
        "    return seen"
    )
    agent, provider = scripted({"login": login, "echo": ECHO}, debug=True)
    agent.remember(db_password=IN_STATE)
    given = {"password": PASSWORD, "token": TOKEN, "url": f"postgres://app:{IN_URL}@db"}
    assert agent.login("ann", **given) == [*given.values(), IN_STATE]
    with pytest.raises(recurgent.Refused) as caught:
        agent.login("bob", **given)
    assert agent.echo(f"it was {PASSWORD}") == f"it was {PASSWORD}"
    everything = written(provider) + told(caught.value)
    assert not [each for each in (PASSWORD, TOKEN, IN_URL, IN_STATE) if each in everything]
    assert log_lines()[0]["args"] == ["ann"]
    assert log_lines()[0]["kwargs"]["url"] == f"postgres://app:{MASK}@db"
    assert pickle.loads(pickle.dumps(agent)).db_password == IN_STATE


def test_a_program_names_the_arguments_for_the_log_errors_and_repairs(scripted, written):
    broken = "def enrol(self, user, password):\n    return {user: 1}[password]"
    renamed = "def enrol(self, u, p):\n    return int(p) + len(u)"
    agent, provider = scripted(broken, renamed, max_attempts=2, debug=True)
    with pytest.raises(recurgent.ExecutionError) as caught:
        agent.enrol("ann", PASSWORD)
    assert PASSWORD not in written() + provider.requests[1].user_prompt + told(caught.value)
    assert (
        "'ann'" in provider.requests[1].user_prompt and broken in provider.requests[1].user_prompt
    )


def test_a_stored_program_names_the_arguments_for_a_new_agent(scripted, log_lines):
    scripted("def enrol(self, user, pin):\n    return [user, pin]")[0].enrol("ann", 4711)
    assert scripted()[0].enrol("bob", 8152) == ["bob", 8152]
    assert log_lines()[1]["args"] == log_lines()[1]["result"] == ["bob", MASK]


class Vault(Agent):
    def unlock(self, user: str, passphrase: str) -> str:
        """Unlock."""

    def enter(self, pin: int) -> bool:
        """Enter."""

    @judge
    def rate(self, text: pydantic.SecretStr, note: str) -> str:
        """Rate."""


def test_a_declaration_names_the_arguments(written):
    unlock = "def unlock(self, user, passphrase):\n    return user + passphrase"
    provider = ScriptedProvider({"unlock": unlock, "rate": "fine"})
    vault = Vault(provider=provider)
    assert vault.unlock("ann", PASSWORD) == "ann" + PASSWORD
    assert vault.rate(IN_STATE, f"is {IN_STATE} good?") == "fine"
    with pytest.raises(recurgent.UsageError) as caught:
        vault.unlock("ann", [IN_URL + "z" * 200])
    everything = written(provider) + told(caught.value)
    assert not [each for each in (PASSWORD, IN_STATE, IN_URL) if each in everything]


def test_a_method_names_its_argument_or_its_result(scripted, log_lines):
    agent, provider = scripted(
        {
            "set_password": "def set_password(self, value):\n    self.kept = value",
            "get_api_key": "def get_api_key(self, service):\n    return service[::-1]",
        }
    )
    agent.set_password("abc")
    assert "abc" not in provider.requests[0].user_prompt
    assert (agent.kept, agent.get_api_key("maps")) == ("abc", "spam")
    assert [(line["args"], line["result"]) for line in log_lines()] == [
        ([MASK], None),
        (["maps"], MASK),
    ]


def test_a_child_is_not_told_its_parents_secrets(scripted, written):
    send = (
        "def send(self, password):\n"
        "    return self.delegate('courier').echo([password, self.api_key])"
    )
    agent, provider = scripted({"send": send, "echo": ECHO})
    agent.remember(api_key=IN_STATE)
    for password in (PASSWORD, IN_URL):
        assert agent.send(password=password) == [password, IN_STATE]
    assert not [each for each in (PASSWORD, IN_URL, IN_STATE) if each in written(provider)]


def test_a_secret_deep_in_a_large_value_is_learned_on_a_warm_call(scripted, written):
    pick = "def pick(self, rows, at):\n    return (rows or self.rows)[at]['password']"
    agent, _ = scripted(pick)
    rows = [{"user": n, "password": f"made{n}up"} for n in range(900)]
    agent.remember(rows=[]).pick(rows[:1], 0)
    assert agent.pick(rows, 500) == "made500up"
    agent.remember(rows=[{"password": "a1b2c3"}]).pick([], 0)
    agent.rows.append({"password": PASSWORD})
    assert agent.pick([], 1) == PASSWORD
    assert not [each for each in ("made500up", "a1b2c3", PASSWORD) if each in written()]


def test_map_masks_its_items(scripted, written):
    agent, _ = scripted("def size(self, password):\n    return [password, len(password)]")
    passwords = [f"made{n}up" for n in range(50)]
    assert [pair[0] for pair in recurgent.map(agent.size, passwords)] == passwords
    assert "made" not in written()


@pytest.mark.parametrize(
    "kind",
    [
        ValueError,
        lambda text: OSError(2, "gone", text),
        lambda t: ExceptionGroup("x", [KeyError(t)]),
    ],
)
def test_the_cause_of_an_error_is_masked(scripted, kind):
    def connect(word: str) -> None:
        error = kind(word)
        error.add_note(f"tried {word}")
        raise error from KeyError(word)

    program = "def go(self, password):\n    connect(password)"
    agent, _ = scripted({"go": program}, tools=[connect])
    with pytest.raises(recurgent.RecurgentError) as caught:
        agent.go(password=PASSWORD)
    assert MASK in told(caught.value) and PASSWORD not in told(caught.value)


def test_a_secret_at_the_cut_of_a_message_leaves_no_half(scripted, written):
    program = "def go(self, password):\n    raise Refused('x' * 1994 + password)"
    with pytest.raises(recurgent.Refused) as caught:
        scripted(program)[0].go(PASSWORD)
    assert "hunter" not in str(caught.value) + written()


def test_ordinary_calls_are_logged_as_they_are(scripted, log_lines):
    given = {"token": "the", "tokens": ["a", "cat"], "max_tokens": 5, "key": "name"}
    agent, provider = scripted("result = kwargs")
    agent.count_tokens(**given)
    assert log_lines()[0]["kwargs"] == log_lines()[0]["result"] == given
    assert MASK not in provider.requests[0].user_prompt


def test_every_part_of_a_request_is_masked_and_sent_parts_never_change(scripted):
    agent, _ = scripted()
    agent.remember(password=PASSWORD)
    said = f"{PASSWORD} {IN_STATE}"
    schema = {"properties": {"password": {"type": "string", "default": "abc"}}}
    exchange = Exchange(Reply(text=""), (ToolResult(ToolCall("1", "t", "{}"), said),))
    request = Request(
        model="m",
        system=said,
        prompt=said,
        examples=((said, said),),
        tools=(ToolSpec("t", said, schema),),
        exchanges=(exchange,),
    )

    def work(call):
        first = call.last_request = masked_request(call, request)
        agent.remember(secret=IN_STATE)
        longer = dataclasses.replace(request, exchanges=(exchange, exchange))
        return [first, masked_request(call, longer)]

    first, second = hosting.logged(agent, "talk", "", work)
    assert PASSWORD not in repr(first) and "abc" not in json.dumps(first.tools[0].schema)
    assert dataclasses.replace(second, exchanges=second.exchanges[:1]) == first
    assert second.exchanges[1].results[0].text == f"{MASK} {MASK}"
    assert not masking.open_calls


class Door(Agent):
    pin: int = 0

    def enter(self, password: int) -> bool:
        """Enter."""


def test_a_usage_error_does_not_quote_a_secret():
    door = Door(provider=ScriptedProvider())
    for misuse in (lambda: door.remember(pin=["4711"]), lambda: door.enter("abc")):
        with pytest.raises(recurgent.UsageError, match=r"got \W*redacted"):
            misuse()
