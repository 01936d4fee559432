"""Records whose validators must not run again merely because they passed through a program."""

from concurrent.futures import ThreadPoolExecutor

import pydantic
import pytest

import recurgent
from recurgent import Agent, RecurgentError
from recurgent.testing import ScriptedProvider


class Login(pydantic.BaseModel):
    digest: str
    tries: int = pydantic.Field(0, ge=0)
    _origin: str = "new"

    @pydantic.field_validator("digest")
    @classmethod
    def _hashed(cls, digest):
        return f"#{digest}"


def login(digest="a"):
    made = Login(digest=digest)
    made._origin = "caller"
    return made


def test_a_record_that_passes_through_is_as_it_was(run):
    sent = login()
    got = run("return args[0]", sent)
    assert (got.digest, got._origin) == ("#a", "caller")
    assert got is sent
    copied = run("import copy\nreturn copy.deepcopy(args[0])", sent)
    assert (copied.digest, copied._origin, copied is sent) == ("#a", "caller", False)


@pytest.mark.parametrize(
    ("change", "expected"), [("tries += 1", ("#a", 1)), ("digest = 'b'", ("#b", 0))]
)
def test_only_a_changed_field_is_validated(run, change, expected):
    sent = login()
    got = run(f"args[0].{change}\nreturn args[0]", sent)
    assert (got.digest, got.tries) == expected
    assert sent == login()


def test_a_change_that_breaks_a_limit_is_told_by_its_field(failure):
    error = failure("args[0].tries = -1\nreturn args[0]", login())
    assert "tries: Input should be greater than or equal to 0 (got -1)" in str(error)
    assert "pydantic.dev" not in str(error)


def test_a_record_that_a_program_makes_is_validated(run):
    got = run("return type(args[0])(digest='b', tries=0)", login())
    assert (got.digest, got._origin) == ("#b", "new")


def test_records_in_the_state_do_not_drift(agent_with):
    agent = agent_with({"add": "def add(self, one): self.logins.append(one)"}).remember(logins=[])
    for digest in "abc":
        agent.add(login(digest))
    assert agent.logins == [login(digest) for digest in "abc"]


@pytest.mark.parametrize("is_shipped", [False, True])
def test_each_item_of_a_map_returns_as_itself(scripted, is_shipped):
    agent, _ = scripted("def same(self, one): return one")
    sent = [login(str(n)) for n in range(600)]
    with ThreadPoolExecutor(2) as pool:
        assert recurgent.map(agent.same, sent, pool if is_shipped else None) == sent


def test_a_repair_is_held_to_earlier_calls_with_such_records():
    class Desk(Agent):
        def retry(self, login: Login) -> Login: ...

    def program(step):
        return f"def retry(self, login):\n    login.tries = {step}\n    return login"

    steps = ["1 // (1 - login.tries)", "login.tries + 5", "login.tries + 1"]
    desk = Desk(provider=ScriptedProvider(*map(program, steps)))
    second = desk.retry(desk.retry(login()))
    assert (second.digest, second.tries) == ("#a", 2)


def test_a_frozen_record_is_made_anew_when_a_program_changes_it(run):
    class Seal(Login, frozen=True):
        pass

    assert run("args[0].tries = 2\nreturn args[0]", Seal(digest="a")).tries == 2
    with pytest.raises(RecurgentError, match="tries"):
        run("args[0].tries = -2\nreturn args[0]", Seal(digest="a"))
