"""What gets committed holds no secret, and no more of the state than it needs."""

import json
import pickle
import re
import shutil
from pathlib import Path

import pytest

import recurgent
from recurgent import Agent
from recurgent.programs import records
from recurgent.testing import ScriptedProvider
from recurgent.tools import call, context

PASSWORD, IN_URL, IN_STATE = "hunter" + "2x", "tr0ub" + "4dor", "open" + "-sesame"
TOKEN = "gh" + "p_" + "Ab1" * 12
STATE = {"db_password": IN_STATE, "customers": ["Acme Ltd"], "rate": 3}
FEE = "def fee(self, amount):\n    return amount * self.rate"
CONNECT = "def connect(self):\n    return len(self.db_password)"


def contents(folder):
    files = [file for file in Path(folder).rglob("*") if file.is_file()]
    return "\n".join(f"{file}\n{file.read_text()}" for file in files)


def taught(folder="programs"):
    """The lines of each example that set its state."""
    files = Path(folder).glob("*/fee.examples/*")
    return sorted(re.findall(r">>> self\.(.* = .*)", file.read_text()) for file in files)


def load(source):
    exec(source, names := {})
    return names["Helper"]


def test_a_call_that_held_a_secret_is_in_no_file_and_its_program_is_kept(scripted, home):
    login = (
        "def login(self, user, password, token, url):\n"
        "    return len(user + password + token + url + self.db_password)"
    )
    agent, provider = scripted(login)
    given = {"password": PASSWORD, "token": TOKEN, "url": f"postgres://app:{IN_URL}@db"}
    size = len("".join([*given.values(), IN_STATE]))
    agent.remember(db_password=IN_STATE)
    assert (agent.login("ann", **given), agent.login("bo", *given.values())) == (size + 3, size + 2)
    assert not [s for s in (PASSWORD, TOKEN, IN_URL, IN_STATE) if s in contents(home)]
    assert (len(provider.requests), [*home.rglob("*.calls.json")]) == (1, [])


@pytest.mark.parametrize(
    ("code", "args"),
    [
        ("def f(self, user, password): return [user, len(password)]", ("ann", PASSWORD)),
        ("def f(self, rows): return len(rows)", ([{"n": "x" * 99}] * 600 + [{"pwd": PASSWORD}],)),
        ("def f(self, data): return len(data)", (f"password={PASSWORD}".encode(),)),
        ("def f(self, x):\n    self.api_key = x", (PASSWORD,)),
        ("def f(self, rows): return len(rows)", ([["user", "password"], ["bo", PASSWORD]],)),
        ("def f(self, argv): return len(argv)", (["mysql", "--password", PASSWORD],)),
        ("def f(self, x): return {'secret': x}", (PASSWORD,)),
    ],
)
def test_no_call_with_a_secret_is_recorded(scripted, home, code, args):
    scripted(code)[0].f(*args)
    assert [file.suffix for file in sorted(home.glob("programs/*/*"))] == [".json", ".py"]
    assert PASSWORD not in contents(home / "programs")


def test_ordinary_calls_and_code_that_names_secrets_are_stored(scripted, home):
    code = "def cut(self, token, max_tokens):\n    password = 'none'\n    return token[:max_tokens]"
    agent, _ = scripted(code)
    assert (agent.cut(token="the", max_tokens=2), agent.cut("a", 5)) == ("th", "a")
    assert len(json.loads(next(home.rglob("*.calls.json")).read_text())["calls"]["1"]) == 2


def test_a_program_that_ignores_a_secret_keeps_no_digest_of_it(scripted, home):
    agent, provider = scripted("def greet(self, user, password): return f'Hello {user}'")
    assert agent.greet("ann", password=PASSWORD) == "Hello ann"
    assert agent.greet("bo", password=IN_URL) == "Hello bo"
    assert (len(provider.requests), records.pin(PASSWORD) in contents(home)) == (1, False)


def test_a_program_for_one_secret_that_the_model_saw_is_not_stored(scripted, home):
    scripted("def measure(self, password): return 8")[0].measure(PASSWORD)
    assert not [*home.rglob("*.py")]


def test_secrets_in_a_role_a_purpose_and_defaults_stay_out_of_the_store(home):
    class Database(Agent):
        api_key: str = IN_STATE

        def ping(self, password: str = PASSWORD) -> int: ...

    provider = ScriptedProvider("def ping(self, password): return len(password + self.api_key)")
    settings = {"purpose": f"use {TOKEN}", "provider": provider}
    role = f"client of db://a:{IN_URL}@db"
    assert Database(role, **settings).ping() == Database(role, **settings).ping() == 19
    everything = contents(home) + repr(provider.requests)
    assert not [each for each in (PASSWORD, TOKEN, IN_URL, IN_STATE) if each in everything]


def test_a_role_that_quotes_a_secret_is_stored_and_shown_without_it(scripted, home):
    hire = "def hire(self): return Agent.for_('client for ' + self.db_password).ping()"
    agent, provider = scripted(hire, "def ping(self): return 1", role=f"boss, password={PASSWORD}")
    assert agent.remember(db_password=IN_STATE).hire() == 1
    everything = (contents(home) + repr(provider.requests) + recurgent.export(agent)).lower()
    assert PASSWORD not in everything and "sesame" not in everything


def test_a_pickled_agent_still_knows_the_secrets_in_its_state(scripted, home):
    agent, _ = scripted("def login(self, password): self.last = password", "result = self.last")
    agent.login(password=PASSWORD)
    agent.recall()
    assert pickle.loads(pickle.dumps(agent)).recall() == PASSWORD
    assert PASSWORD not in contents(home)


def test_a_kept_agent_still_knows_the_secrets_in_its_state(home):
    provider = ScriptedProvider("def login(self, password): self.last = password", "result = 1")
    with context.within(context.Context({"provider": provider})):
        agent_id = call("create-agent", {"role": "door"})["agent_id"]
        for method, kwargs in [("login", {"password": PASSWORD}), ("other", {})]:
            call("call-agent", {"agent_id": agent_id, "method": method, "kwargs": kwargs})
        assert call("call-agent", {"agent_id": agent_id, "method": "last"})["value"] == PASSWORD
    assert PASSWORD not in repr(provider.requests) + (home / "recurgent.jsonl").read_text()


def test_read_log_masks_what_an_earlier_version_logged(scripted, home):
    scripted("def greet(self, name): return name")[0].greet(name="Ann")
    log = home / "recurgent.jsonl"
    log.write_text(log.read_text().replace('"name":"Ann"', f'"password":"{PASSWORD}"'))
    assert call("read-log", {})["entries"][0]["kwargs"] == {"password": "[redacted]"}


def test_a_prompt_has_the_shapes_of_other_calls_and_not_their_values(scripted):
    agent, provider = scripted(
        "def email(self, body, to): return {'subject': body[:12], 'to': to}",
        "def address(self, text): return text",
    )
    agent.email("The merger is on Friday", to=["ann@example.com"])
    agent.address("1 High Street")
    prompt = provider.requests[1].user_prompt
    assert "obj.email(str, to=list[str]) -> dict[str, str | list]" in prompt
    assert "merger" not in prompt and "ann@" not in prompt


@pytest.mark.parametrize("has_program", [True, False])
def test_a_taught_example_keeps_only_the_state_that_it_needs(scripted, home, has_program):
    teacher, _ = scripted(FEE, store="programs")
    teacher.remember(**STATE)
    if has_program:
        teacher.fee(1)
    recurgent.teach(teacher.fee, (10,), returns=30)
    assert "Acme" not in contents("programs") and IN_STATE not in contents(home.parent)
    other, _ = scripted(FEE, store="programs")
    assert other.remember(rate=5).fee(10) == 50
    assert taught() == [["rate = 3"]]
    assert "Acme" not in contents(home.parent)
    before = contents("programs")
    recurgent.teach(teacher.fee, (10,), returns=30)
    assert contents("programs") == before


def test_an_example_is_checked_on_another_machine_before_any_call(scripted, home):
    agent, _ = scripted(FEE, store="programs")
    agent.remember(**STATE).fee(1)
    recurgent.teach(agent.fee, (10,), returns=30)
    shutil.rmtree(home)
    assert Agent("helper", store="programs", frozen=True).remember(rate=1).fee(2) == 2


def test_an_example_keeps_state_that_only_the_repaired_program_reads(scripted):
    agent, _ = scripted("def fee(self, amount): return amount * 2", FEE, store="programs")
    agent.remember(**STATE).fee(1)
    recurgent.teach(agent.fee, (10,), returns=31)
    recurgent.teach(agent.fee, (10,), returns=30)
    recurgent.teach(agent.remember(rate=4).fee, (10,), returns=40)
    assert agent.remember(rate=5).fee(10) == 50
    assert taught() == [["rate = 3"], ["rate = 4"]]


def test_a_secret_cannot_be_taught(scripted):
    agent, _ = scripted()
    with pytest.raises(recurgent.UsageError, match="no secret") as caught:
        recurgent.teach(agent.login, ("ann",), {"password": PASSWORD}, returns=True)
    assert PASSWORD not in str(caught.value)
    recurgent.teach(agent.login, ("ann",), {"password": "<password>"}, returns=True)


def test_an_export_has_the_state_that_it_needs_and_takes_a_secret_as_an_argument(scripted):
    agent, _ = scripted(FEE, CONNECT)
    agent.remember(**STATE, api_key=TOKEN).fee(1)
    agent.connect()
    source = recurgent.export(agent)
    assert not [each for each in (IN_STATE, TOKEN, "Acme", "redacted") if each in source]
    exported = load(source)(db_password="abc")
    assert (exported.fee(2), exported.connect()) == (6, 3)
    with pytest.raises(TypeError, match="db_password"):
        load(source)()


def test_an_export_whose_program_walks_the_state_has_all_of_it_but_secrets(scripted):
    agent, _ = scripted("def names(self): return sorted(context)")
    agent.remember(**STATE).names()
    assert load(recurgent.export(agent))().names() == ["customers", "rate"]


def test_an_export_has_the_program_for_its_state_and_for_each_kind(scripted):
    agent, _ = scripted(
        "def fee(self, amount): return amount",
        "def fee(self, amount): return amount * getattr(self, 'rate', 7)",
        "def total(self, values): return sum(values)",
        "def total(self, values): return sum(values.values())",
    )
    agent.fee(1)
    without = recurgent.export(agent)
    agent.remember(rate=3).fee(1)
    assert (agent.total([1]), agent.total({5: 1})) == (1, 1)
    exported = load(recurgent.export(agent))()
    assert (load(without)().fee(2), exported.fee(2)) == (2, 6)
    assert (exported.total([2]), exported.total({5: 3})) == (2, 3)
