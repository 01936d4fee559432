"""A large entry of the state stays on the host, and a program cannot tell."""

import copy
import json
from collections import Counter, OrderedDict, defaultdict
from dataclasses import dataclass
from typing import Annotated

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recurgent import Agent, RecurgentError, Refused
from recurgent.testing import ScriptedProvider

SIZE = 1500


class Unsendable:
    """It cannot cross, so a call that succeeds has not fetched the entry that holds it."""


def written(code, method="run", kind=Agent, role="keeper", **state):
    """An agent whose program is stored. The first call, with `None`, does nothing."""
    body = "".join(f"\n    {line}" for line in code.split("\n"))
    program = f"def {method}(self, x):\n    if x is None:\n        return None{body}"
    agent = kind(role, provider=ScriptedProvider(program, program), store=False, max_attempts=1)
    agent.remember(**state)
    getattr(agent, method)(None)
    return agent


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("return self.table[x]", 14),
        ("return context['table'].get(-x, 'no')", "no"),
        ("return x in self.table and len(self.table)", SIZE + 1),
        ("table = context.get('table', {})\nreturn table[x] if table else None", 14),
        ("assert hasattr(self, 'table') and isinstance(self.table, dict)\nreturn 1", 1),
        ("self.table[x] += 1\nreturn self.table.pop(x)", 15),
        ("self.log.append(x)\nreturn self.log[-2:]", [SIZE - 1, 7]),
        ("log = context.setdefault('log', [])\nlog.append(x)\nself.log = log\nreturn log[-1]", 7),
        ("self.log += [x]\nreturn self.log.pop()", 7),
        ("self.seen.add(-x)\nreturn -x in self.seen", True),
    ],
)
def test_a_call_fetches_only_what_it_touches(code, expected):
    table, log, seen = {n: 2 * n for n in range(SIZE)}, [*range(SIZE)], {*range(SIZE)}
    agent = written(code, table=table, log=log, seen=seen)
    table["last"] = Unsendable()
    log.insert(SIZE - 5, Unsendable())
    seen.add(Unsendable())
    assert agent.run(7) == expected


ROWS = {
    "list": lambda: [{"n": n} for n in range(SIZE)],
    "dict": lambda: {n: {"n": n} for n in range(SIZE)},
    "ordered": lambda: OrderedDict((n, {"n": n}) for n in range(SIZE)),
    "default": lambda: defaultdict(dict, {n: {"n": n} for n in range(SIZE)}),
    "counter": lambda: Counter(range(SIZE)),
    "set": lambda: {*range(SIZE)},
}
STEPS = [
    "self.big[k]", "self.big[k:k + 2]", "self.big[-1]", "len(self.big)", "k in self.big",
    "self.big.get(k)", "self.big.setdefault(k, {'n': 0})", "self.big.pop(k)", "self.big.pop()",
    "self.big.pop(k, 'none')", "self.big.append({'n': k})", "self.big.extend(iter([k, k]))",
    "self.big.add(k)", "self.big.discard(k)", "self.big.remove(k)", "self.big.update({k: 5})",
    "self.big.update([k, k])", "self.big[k].update(n=-1)", "self.big[-1].update(n=-2)",
    "held[k]", "held.append(k)", "held.pop(k)", "len([*self.big])", "not self.big",
    "[self.big[n] for n in range(200)][-1]", "self.big.append(self.big[k])",
]  # fmt: skip
STATEMENTS = [
    "self.big[k] = {'n': 'new'}", "del self.big[k]", "self.big[k] += 1", "self.big += [k]",
    "self.other = held", "self.big = held", "self.big = copy.copy(self.big)", "self.big = [k]",
]  # fmt: skip
EVERY_STEP = "\n".join(
    [
        "import copy\ndef run(self, steps, fails):\n    held, seen = self.big, []",
        "    for number, k in steps:\n        try:\n            if False:\n                pass",
        *(
            f"            elif number == {number}:\n                {step}"
            for number, step in enumerate(
                [*(f"seen.append(repr({step}))" for step in STEPS), *STATEMENTS]
            )
        ),
        "        except Exception as error:\n            seen.append(type(error).__name__)",
        "    if fails:\n        raise Refused('no')\n    return seen",
    ]
)


@pytest.mark.parametrize("kind", ROWS)
def test_any_steps_do_what_they_do_in_a_plain_class_or_are_undone(kind):
    agent = Agent("keeper", provider=ScriptedProvider(EVERY_STEP), store=False)
    agent.remember(big=ROWS[kind](), other=None).run([(3, 0)], False)
    plain = {"Refused": Refused}
    exec(EVERY_STEP, plain)
    step = st.tuples(
        st.integers(0, len(STEPS + STATEMENTS) - 1), st.sampled_from([0, 5, -1, SIZE, SIZE + 1])
    )

    @settings(max_examples=40)
    @given(st.lists(step, min_size=1, max_size=6), st.booleans())
    def check(steps, fails):
        big, twin = ROWS[kind](), type("Plain", (), {"big": ROWS[kind](), "other": None})()
        agent.remember(big=big, other=None)
        if fails:
            with pytest.raises(Refused):
                agent.run(steps, True)
            assert agent.big is big
        else:
            assert agent.run(steps, False) == plain["run"](twin, steps, False)
        assert (agent.big, agent.other) == (twin.big, twin.other)
        assert kind == "set" or [*agent.big] == [*twin.big]
        assert (agent.big is agent.other) == (twin.big is twin.other)

    check()


def test_an_item_is_the_very_object_and_a_users_change_is_seen():
    table = ROWS["dict"]()
    agent = written("self.table[x]['n'] += 1\nreturn self.table[x]", table=table)
    table[3] = {"n": 40}
    assert agent.run(3) is table[3]
    assert table[3] == {"n": 41}


def test_a_callers_failure_undoes_what_its_sibling_added():
    outer = """
def outer(self, x):
    self.log.append({"by": "outer"})
    row = self.log[-1]
    row["seen"] = True
    seen = self.inner(x)
    self.log.append(seen)
    if x < 0:
        raise Refused("no")
"""
    inner = "def inner(self, x):\n    self.log.append(x)\n    return dict(self.log[-2])"
    agent = Agent("keeper", provider=ScriptedProvider(outer, inner), store=False)
    agent.log = log = [*range(SIZE)]
    agent.outer(1)
    agent.outer(2)
    row = {"by": "outer", "seen": True}
    assert log[SIZE:] == [row, 1, row, row, 2, row]
    before = copy.deepcopy(log)
    with pytest.raises(Refused):
        agent.outer(-1)
    assert log == before


def test_an_argument_that_is_changed_and_kept_stays_as_it_was_for_the_caller():
    agent = written("x['kept'] = True\nself.log.append(x)\nreturn x", log=[*range(SIZE)])
    row = {"n": 1}
    assert agent.run(row) == agent.log[-1] == {"n": 1, "kept": True}
    assert row == {"n": 1}


def test_an_argument_that_is_a_part_of_the_entry_changes_with_it():
    agent = written("x['n'] = -1\nreturn len(self.rows)", rows=ROWS["list"]())
    assert agent.run(agent.rows[9]) == SIZE
    assert agent.rows[9] == {"n": -1}


@dataclass
class Sale:
    amount: float


class Till(Agent):
    sales: list[Sale] = []  # noqa: RUF012
    codes: Annotated[list[int], pydantic.Field(max_length=SIZE)] = []  # noqa: RUF012


def test_what_is_added_is_converted_by_its_annotation():
    agent = written("self.sales.append({'amount': x})", kind=Till, sales=[Sale(1.0)] * SIZE)
    sales = agent.sales
    agent.run(2)
    assert agent.sales is sales
    assert (len(sales), sales[-1]) == (SIZE + 1, Sale(2.0))


@pytest.mark.parametrize(
    "code", ["self.sales.append('junk')", "self.sales[x].amount = 'junk'", "self.codes.append(x)"]
)
def test_a_change_that_breaks_the_annotation_is_refused_and_undone(code):
    state = {"sales": [Sale(float(n)) for n in range(SIZE)], "codes": [0] * SIZE}
    agent = written(code, kind=Till, **copy.deepcopy(state))
    with pytest.raises(RecurgentError) as caught:
        agent.run(1)
    assert "does not fit its annotation" in str(caught.value)
    assert dict(agent.runtime_context) == state


def test_a_secret_that_the_user_added_later_stays_out_of_the_log(log_lines):
    users = {f"user{n}": {"age": n} for n in range(SIZE)}
    agent = written("return 'it is ' + self.users[x]['password']", users=users)
    users["ada"] = {"password": "correct-horse-battery"}
    assert agent.run("ada") == "it is correct-horse-battery"
    assert "correct-horse" not in json.dumps(log_lines())
