"""An agent with scripted programs does what the same code does as a plain class."""

import copy
import dataclasses
import textwrap
from collections import deque

from hypothesis import given, settings
from hypothesis import strategies as st

import recurgent
from recurgent import Agent, RecurgentError, Refused
from recurgent.testing import ScriptedProvider


@dataclasses.dataclass
class Box:
    size: int
    parts: list = dataclasses.field(default_factory=list)


# Each method takes a number, two lists of rows and a box. One that returns a value changes only
# the state, because changes to the arguments of such a method are not written back.
BODIES = {
    "append": "self.rows.append({'n': n})",
    "keep": "self.rows = xs",
    "alias": "self.other = self.rows",
    "share": "self.other = [*self.rows[:2], *xs[:1]]",
    "extend": "self.rows.extend(xs[:3])",
    "edit": "for row in xs: row['n'] += n",
    "edit_both": "xs.append({'n': len(ys)})\nys.append({'n': len(ys)})",
    "edit_state": "for row in self.other: row['n'] -= 1",
    "order": "xs.sort(key=lambda row: row['n'])",
    "reverse": "self.rows.reverse()",
    "move": "row = xs.pop()\nrow['n'] = n\nys.insert(0, row)",
    "swap": "self.rows, self.other = self.other, self.rows",
    "pick": "self.current = self.rows[n]",
    "bump": "self.current['n'] += 1\nreturn self.current['n']",
    "forget": "del self.current",
    "first": "return self.rows[0]",
    "whole": "return self.rows, xs",
    "fresh": "self.other = [{'n': n}] * 2\nreturn self.other",
    "total": "return sum(row['n'] for row in [*self.rows, *self.other, *xs])",
    "same": "return xs is ys, xs is self.rows, self.rows is self.other, box is self.box",
    "count": "self.calls += 1\nself.seen.add(n)\nself.last.append(n)\nreturn self.calls",
    "pack": "box.size += n\nbox.parts.append(xs)",
    "hold": "self.box = box",
    "resize": "self.box = dataclasses.replace(self.box, size=n)\nreturn self.box",
    "empty": "for part in self.box.parts: part.clear()",
    "couple": "self.pair = (xs, box)",
    "through_pair": "self.pair[0].append({'n': self.pair[1].size})",
    "fail": "self.rows.append({'n': 0})\nxs.clear()\nself.calls += 1 // n",
    "refuse": "self.edit(n, xs, ys, box)\nself.real(n, ys)\nif n % 2: raise Refused('no')",
    "relay": "mine = self.rows\nxs.append({'n': 1})\n"
    "self.move(n, xs, mine, box)\nmine[0]['n'] += 1",
    "found": "self.first(n, xs, ys, box)['n'] = n",
    "local": "mine = [{'n': 3}, {'n': n}]\nself.keep(n, mine, ys, box)\nmine.append({'n': 4})\n"
    "self.order(n, mine, ys, box)\nreturn self.total(n, mine, ys, box), mine",
    "deep": "self.relay(n, ys, xs, box)\nself.forget(n, xs, ys, box)",
    "host": "mine = self.other\nself.real(n, xs)\nmine.append({'n': len(mine) + len(xs)})",
}
PROGRAMS = {
    name: f"import dataclasses\ndef {name}(self, n, xs, ys, box):\n    n, xs, ys, box\n"
    + textwrap.indent(body, "    ")
    for name, body in BODIES.items()
} | {"tally": "def tally(self, row):\n    row['n'] += len(self.rows)\n    self.rows.append(row)"}
KEYS = ("rows", "other", "current", "calls", "seen", "last", "box", "pair")


class Real:
    def real(self, n, rows):
        self.other.append({"n": n})
        self.calls += 1
        del rows[:1]


class Plain(Real):
    pass


class Untyped(Real, Agent):
    pass


class Typed(Real, Agent):
    rows: list[dict[str, int]]
    other: list[dict[str, int]]
    box: Box

    def edit(self, n: int, xs: list[dict[str, int]], ys: list[dict], box: Box) -> None: ...

    def move(self, n: int, xs: list[dict[str, int]], ys: list[dict], box: Box) -> None: ...

    def keep(self, n: int, xs: list[dict[str, int]], ys: list[dict], box: Box) -> None: ...

    def first(self, n: int, xs: list, ys: list, box: Box) -> dict[str, int]: ...

    def resize(self, n: int, xs: list, ys: list, box: Box) -> Box: ...

    def tally(self, row: dict[str, int]) -> None: ...


for _name, _code in PROGRAMS.items():
    exec(_code, _names := {"Refused": Refused})
    setattr(Plain, _name, _names[_name])


class World:
    """An object, with what its caller holds."""

    def __init__(self, subject):
        self.subject, self.results = subject, []
        self.lists, self.box = [[{"n": 2}, {"n": 1}], [{"n": 5}], []], Box(1)
        subject.rows, subject.other, subject.box = [{"n": 7}], [], Box(0)
        subject.calls, subject.seen, subject.last = 0, set(), deque(maxlen=2)
        subject.current, subject.pair = {"n": 0}, ([], Box(3))

    def step(self, name, n, first, second):
        subject = self.subject
        lists = [*self.lists, subject.rows, subject.other]
        if name == "by_hand":
            lists[first].append({"n": n})
        elif name == "map":
            each = recurgent.map if isinstance(subject, Agent) else lambda *a: [*map(*a)]
            self.results.append(each(subject.tally, lists[first][:3]))
        else:
            box = subject.box if n == 2 else self.box
            self.results.append(getattr(subject, name)(n, lists[first], lists[second], box))

    def picture(self):
        """Every value, in a form that also shows which objects are one and the same."""
        state = getattr(self.subject, "runtime_context", None) or vars(self.subject)
        numbers = {}

        def draw(value):
            if isinstance(value, tuple):
                return tuple(map(draw, value))
            if not isinstance(value, list | dict | Box):
                return repr(value)
            if id(value) in numbers:
                return numbers[id(value)]
            numbers[id(value)] = len(numbers)
            return [*map(draw, vars(value).items() if isinstance(value, Box) else items(value))]

        def items(value):
            return value.items() if isinstance(value, dict) else value

        return draw((self.lists, self.box, self.results, *(state.get(key) for key in KEYS)))


steps = st.tuples(
    st.sampled_from([*BODIES, "by_hand", "map"]), *(st.integers(0, top) for top in (2, 4, 4))
)


def test_an_agent_has_the_results_state_and_argument_changes_of_a_plain_class():
    @settings(max_examples=150)
    @given(st.sampled_from([Untyped, Typed]), st.lists(steps, min_size=6, max_size=14))
    def check(kind, calls):
        plain = World(Plain())
        agent = World(kind(provider=ScriptedProvider(PROGRAMS), max_attempts=1, log=False))
        for step in calls:
            before = copy.deepcopy(plain)
            try:
                plain.step(*step)
            except Exception:
                # Unlike a plain class, an agent undoes the call that fails.
                plain, failure = before, None
                try:
                    agent.step(*step)
                except RecurgentError as error:
                    failure = error
                assert failure, step
            else:
                agent.step(*step)
            assert agent.picture() == plain.picture(), step

    check()
