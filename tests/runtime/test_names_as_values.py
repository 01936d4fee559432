"""Names that are not in the state: misspelt ones, and methods that are used as values."""

import pytest

from recurgent import Agent, Outcome, RecurgentError, UsageError
from recurgent.testing import ScriptedProvider

NEXT_ID = "def next_id(self):\n    self.last += 1\n    return self.last"


class Account(Agent):
    balance: int = 5
    owner_name: str
    min_x: int = 0
    line1: str = ""

    def __init__(self, **settings):
        super().__init__(**settings)
        self.price, self.prices = 1, []


@pytest.mark.parametrize("typo", ["balanse", "balnace", "balanc", "ballance", "Balance"])
@pytest.mark.parametrize("use", [format, str, float, lambda x: 1 + x, lambda x: x == 0, list])
def test_a_misspelt_name_is_no_value(scripted, typo, use):
    untyped, provider = scripted()
    for agent in (untyped.remember(balance=5), Account(provider=provider)):
        with pytest.raises(AttributeError, match="Did you mean `balance`"):
            use(getattr(agent, typo))
    assert provider.requests == []


@pytest.mark.parametrize(("typo", "near"), [("balanse", "balance"), ("ownername", "owner_name")])
def test_a_misspelt_name_cannot_be_assigned_on_a_typed_agent(typo, near):
    account = Account(provider=ScriptedProvider())
    with pytest.raises(AttributeError, match=f"`{near}`"):
        setattr(account, typo, 1)
    assert typo not in account.runtime_context


@pytest.mark.parametrize("name", ["min_y", "max_x", "line2", "balance_due", "valance", "price"])
def test_a_name_that_is_merely_alike_can_be_assigned(name):
    setattr(account := Account(provider=ScriptedProvider()), name, 1)
    assert getattr(account, name) == 1


def test_calls_remember_and_untyped_assignments_are_never_refused(scripted):
    untyped, provider = scripted({"balanse": "result = 1"})
    untyped.balance, untyped.balances = 1, 2
    account = Account(provider=provider).remember(balances=3)
    account.balances += 1
    assert (untyped.balances, account.balances, account.balanse()) == (2, 4, 1)


def test_a_known_method_is_a_value_beside_a_like_name(scripted):
    script = {"mean": "result = sum(self.means) / 2", "mode": "result = 1"}
    scripted(script)[0].remember(means=[1, 3]).mean()
    stats = scripted(script)[0].remember(means=[2, 4], median=3, move=0)
    assert f"{stats.mean} {stats.mode}" == "3.0 1"


def test_a_program_cannot_use_a_childs_misspelt_name(scripted):
    agent, provider = scripted({"show": "result = f'{args[0].balanse}'"}, max_attempts=1)
    with pytest.raises(RecurgentError, match="Did you mean `balance`"):
        agent.show(agent.delegate("account").remember(balance=1))
    assert len(provider.requests) == 1


def test_a_handle_that_is_used_as_a_value_is_one_call(scripted):
    agent, _ = scripted(NEXT_ID)
    x = agent.remember(last=0).next_id
    assert (f"{x}", x + 0, x == 1) == ("1", 1, True)
    assert (x(), x(), int(x), int(agent.next_id)) == (2, 3, 1, 4)


def test_it_is_one_call_inside_a_program_too(scripted):
    use = "x = self.next_id\nself.kept = x\nresult = [f'{x}', x + 0, x, x()]"
    agent, _ = scripted({"next_id": NEXT_ID, "use": use})
    agent.remember(last=0).next_id()
    assert (agent.use(), agent.kept, agent.last) == (["2", 2, 2, 3], 2, 3)


@pytest.mark.parametrize("outcome", [Outcome("ok", False), Outcome("ok", 1), Outcome("error")])
def test_an_outcome_has_no_truth(outcome):
    with pytest.raises(UsageError, match=r"\.status.*\.value"):
        bool(outcome)
