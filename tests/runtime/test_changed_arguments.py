"""Arguments that a program changes in place, and objects that have more than one name."""

import collections
import copy
import json
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date
from types import SimpleNamespace

import pydantic
import pytest

import recurgent
from recurgent import Agent, RecurgentError, Refused, UsageError
from recurgent.runtime.observers import Observer
from recurgent.testing import ScriptedProvider

STRIP = "def strip(self, rows):\n    for row in rows:\n        del row['password']"


@dataclass
class Task:
    name: str
    tags: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Point:
    x: int


class User(pydantic.BaseModel):
    name: str
    roles: list[str] = []


def rows():
    return [{"id": 2, "password": "b"}, {"id": 1, "password": "a"}]


def method(body, parameters="x"):
    return f"def f(self, {parameters}):\n    " + body.replace("\n", "\n    ")


def typed(kind, **programs):
    return kind(provider=ScriptedProvider(programs), max_attempts=1)


@pytest.mark.parametrize(
    ("value", "change"),
    [
        ([3, 1], "x.sort()"),
        ([1], "x[0] = True"),
        ({"a": 1, "b": 2}, "x['a'] = x.pop('a')"),
        ({1: [1]}, "x[1].append(2)"),
        ({1, 2}, "x.discard(1)"),
        (deque([1, 2], 2), "x.append(3)"),
        (bytearray(b"ab"), "x[0] = 0"),
        (Counter("aab"), "x.update('bc')"),
        (OrderedDict(a=1, b=2), "x.move_to_end('a')"),
        (defaultdict(list), "x['a'].append(1)"),
        (SimpleNamespace(a=1), "x.b = [x.a]"),
        ((1, ([], {})), "x[1][0].append(1)"),
        (Task("a"), "x.name = 'b'\nx.tags.append('c')"),
        (User(name="a"), "x.roles.append('c')"),
        ([User(name="a")], "x[0].name = 'b'"),
    ],
)
@pytest.mark.parametrize("by_keyword", [False, True])
def test_a_method_that_returns_nothing_changes_its_argument(scripted, value, change, by_keyword):
    expected, given = copy.deepcopy(value), copy.deepcopy(value)
    exec(change, {"x": expected})
    agent, _ = scripted(method(change))
    assert (agent.f(x=given) if by_keyword else agent.f(given)) is None
    assert repr(given) == repr(expected)


def test_rows_keep_their_identity_through_an_edit_a_sort_and_a_removal(scripted):
    body = "for row in x: del row['password']\nx.sort(key=lambda row: row['id'])\nx.pop()"
    given = rows()
    two, one = given
    scripted(method(body))[0].f(given)
    assert (given, two) == ([{"id": 1}], {"id": 2}) and given[0] is one


@pytest.mark.parametrize("ending", ["raise Refused('no')", "self.g()\n1 / 0", "return lambda: 1"])
def test_a_call_that_fails_changes_nothing(scripted, ending):
    agent, _ = scripted({"f": method(f"x[0].clear()\nx.pop()\n{ending}"), "g": "result = 1"})
    given = rows()
    with pytest.raises(RecurgentError):
        agent.f(given)
    assert given == rows()


def test_a_repaired_call_changes_its_argument_once(scripted):
    broken, sound = method("x.append(1)\nself.g(x)\n1 / 0"), method("x.append(1)\nself.g(x)")
    agent, _ = scripted({"f": [broken, sound], "g": "args[0].append(2)"})
    agent.f(given := [])
    assert given == [1, 2]


class Watcher(Observer):
    def ended(self, call, outcome):
        self.seen = call.transaction.dropped_changes, call.transaction.argument_changes


@pytest.mark.parametrize(
    ("ending", "result", "dropped"),
    [
        ("return x", [1, 2], []),
        ("return list(x)", [1, 2], []),
        ("return x, 2", ([1, 2], 2), []),
        ("return x[0]", 1, [0]),
        ("self.g(x)\nreturn False", False, [0]),
    ],
)
def test_a_method_that_returns_a_value_leaves_its_argument(scripted, ending, result, dropped):
    agent, _ = scripted({"f": method(f"x.sort()\nself.kept = x\n{ending}"), "g": "print(args)"})
    agent._internals.observers.append(watcher := Watcher())
    given = [2, 1]
    assert (agent.f(given), given, agent.kept) == (result, [2, 1], [1, 2])
    assert watcher.seen == (dropped, {})


def test_the_transaction_has_what_was_written_back(scripted):
    agent, _ = scripted(method("y.append((x[0],))", "x, y"))
    agent._internals.observers.append(watcher := Watcher())
    agent.f([1], y=[])
    assert watcher.seen == ([], {"y": [{"$": "tuple", "v": [1]}]})


def test_a_row_that_is_edited_and_kept_by_a_method_with_a_result_is_a_copy(scripted):
    agent, _ = scripted(method("x['id'] = 7\nself.rows.append(x)\nreturn 7"))
    agent.remember(rows=[]).f(given := {})
    assert (given, agent.rows) == ({}, [{"id": 7}])


class Cleaner(Agent):
    days: list[date] = []  # noqa: RUF012

    def strip(self, rows: list[dict[str, int | str]]) -> None: ...

    def each(self, rows: Iterable[dict]) -> None: ...

    def scale(self, *, values: list[float], seen: list[int] = []) -> None: ...  # noqa: B006

    def rename(self, user: User) -> None: ...

    def plan(self, day: str) -> None: ...

    def order(self, xs: list[int]) -> None:
        """
        >>> xs = [2, 1]
        >>> order(xs)
        >>> xs
        [1, 2]
        """

    def note(self, xs: list[int]) -> None: ...


@pytest.mark.parametrize("name", ["strip", "each"])
def test_a_declared_method_changes_the_callers_objects_and_not_its_checks_copies(name):
    given = rows()
    first = given[0]
    getattr(typed(Cleaner, **{name: STRIP.replace("strip", name)}), name)(rows=given)
    assert given == [{"id": 2}, {"id": 1}] and given[0] is first


def test_rows_in_a_view_are_changed(scripted):
    given = dict(enumerate(rows()))
    scripted(STRIP)[0].strip(given.values())
    assert given == {0: {"id": 2}, 1: {"id": 1}}


def test_a_converted_list_is_written_back_and_a_default_is_not():
    code = "def scale(self, *, values, seen):\n    seen.append(1)\n    values[0] /= 2 * len(seen)"
    agent = typed(Cleaner, scale=code)
    agent.scale(values=(given := [1, 2]))
    agent.scale(values=given)
    assert given == [0.25, 2]


def test_a_change_that_cannot_reach_the_caller_is_an_error(scripted):
    agent = typed(Cleaner, rename="def rename(self, user): user.name = 'b'")
    with pytest.raises(UsageError, match=r"`user`.*Pass a User"):
        agent.rename({"name": "a"})
    with pytest.raises(UsageError, match="Pass a list"):
        scripted(method("x.sort()"))[0].f(collections.UserList([2, 1]))
    with pytest.raises(RecurgentError, match="frozen"):
        scripted(method("x.x = 2"), role="other", max_attempts=1)[0].f(Point(1))


def test_a_frozen_record_is_replaced_and_never_changed(scripted):
    given = [origin := Point(0)]
    scripted(method("x[0].x = 2"))[0].f(given)
    assert (given, origin) == ([Point(2)], Point(0))


def test_a_doctest_sees_its_own_list_change_and_leaves_the_live_one():
    provider = ScriptedProvider(
        "def order(self, xs): xs.append(0)", "def order(self, xs): xs.sort()"
    )
    Cleaner(provider=provider).order(given := [5, 4])
    assert (given, len(provider.requests)) == ([4, 5], 2)


def test_replays_change_neither_the_state_nor_the_argument_and_still_catch_a_regression(scripted):
    def add(value, other="pass"):
        return method(f"self.log.append({value})\nx.append(0)\n{other}")

    mended = "int(x[0])"
    agent, provider = scripted(add("x[0] + 0"), add(mended, "self.log.append(9)"), add(mended))
    agent.log = log = []
    agent.f([1])
    agent.f(given := ["2"])
    assert (log, given, len(provider.requests)) == ([1, 2], ["2", 0], 3)


def test_a_recorded_call_has_the_state_from_before_its_changes_in_place(scripted, tmp_path):
    agent, _ = scripted(method("self.log.append(x)"), store=tmp_path / "store")
    agent.remember(log=[1]).f(2)
    texts = [json.dumps(json.loads(path.read_text())) for path in tmp_path.glob("store/**/*.json")]
    assert any('"state": {"log": [[1]]}, "changes": {"log": [[1, 2]]}' in text for text in texts)


def test_one_object_that_is_passed_twice_is_one_object(scripted):
    agent, _ = scripted(method("x.append(1)\ny.append(len(y))", "x, y"))
    agent.f(given := [], given)
    assert given == [1, 1]


def test_an_argument_that_is_a_value_of_the_state_is_that_value(scripted):
    agent, _ = scripted(method("self.items.append(0)\nx.append(len(x))\nreturn len(self.items)"))
    agent.items = items = [5]
    assert (agent.f(agent.items), items) == (3, [5, 0, 2]) and agent.items is items


def test_two_names_in_the_state_stay_one_object(scripted):
    programs = {"pick": "self.current = self.rows[1]", "edit": "self.current['id'] = 9"}
    agent, _ = scripted(programs)
    agent.rows = mine = rows()
    agent.pick()
    agent.edit()
    assert mine[1]["id"] == 9 and agent.current is mine[1]


def test_typed_state_keeps_its_identity_when_an_item_is_converted():
    agent = typed(Cleaner, plan="def plan(self, day): self.days.append(day)")
    agent.days = mine = [date(2020, 1, 1)]
    agent.plan("2020-01-02")
    with pytest.raises(RecurgentError, match="days"):
        agent.plan("soon")
    assert mine == [date(2020, 1, 1), date(2020, 1, 2)] and agent.days is mine


@pytest.mark.parametrize("callee", ["self", "Agent.for_('child')"])
def test_a_program_sees_what_a_method_does_to_its_argument(scripted, callee):
    body = f"mine = [dict(password=x)]\nrow = mine[0]\n{callee}.strip(mine)\nreturn row"
    assert scripted({"f": method(body), "strip": STRIP})[0].f(1) == {}


def test_a_program_edits_the_row_that_a_sibling_found(scripted):
    find = "def find(self, n): return next(row for row in self.rows if row['id'] == n)"
    agent, _ = scripted({"f": method("self.find(x)['done'] = True"), "find": find})
    agent.remember(rows=[{"id": 1}]).f(1)
    assert agent.rows == [{"id": 1, "done": True}]


def test_a_program_with_many_rows_passes_each_to_a_sibling(scripted):
    agent, _ = scripted(
        {"f": method("for row in x: self.g(row)"), "g": "def g(self, row): row['n'] += 1"}
    )
    agent.f(given := [{"n": n} for n in range(400)])
    assert given == [{"n": n + 1} for n in range(400)]


def test_a_tool_changes_its_argument_but_its_own_data_is_out_of_reach(scripted):
    data = [1]

    def fill(target: list) -> list:
        target += data
        return data

    agent, _ = scripted(method("mine = [x]\nfill(mine).clear()\nreturn mine"), tools=[fill])
    assert (agent.f(0), data) == ([0, 1], [1])


def test_a_list_that_comes_to_contain_itself_is_refused(scripted):
    agent, _ = scripted(method("self.items.append([self.items, x])"), max_attempts=1)
    with pytest.raises(RecurgentError, match="contains itself"):
        agent.remember(items=[]).f(1)
    assert agent.items == []


@pytest.mark.parametrize("threads", [0, 2])
@pytest.mark.parametrize("kind", [list, iter])
def test_map_writes_back_to_each_item(threads, kind):
    agent, given = typed(Cleaner, strip=STRIP), [rows() for _ in range(300)]
    with ThreadPoolExecutor(2) as pool:
        recurgent.map(agent.strip, kind(given), pool if threads else None)
    assert given == [[{"id": 2}, {"id": 1}]] * 300


def test_map_keeps_the_changes_before_the_item_that_fails(scripted):
    agent, _ = scripted({"f": method("x.append(0)\nx.append(6 // x[0])")})
    given = [[1], [2], [3], [0], [6]]
    with pytest.raises(RecurgentError, match="Item 3"):
        recurgent.map(agent.f, given)
    assert given == [[1, 0, 6], [2, 0, 3], [3, 0, 2], [0], [6]]


@pytest.mark.parametrize(("ending", "after"), [("pass", [0, 1, 2, 3]), ("return x", [])])
def test_map_over_one_object_many_times_is_as_a_loop(scripted, ending, after):
    agent, _ = scripted(method(f"x.append(len(x))\n{ending}"))
    expected = [agent.f(mine) for mine in [[]] * 4]
    assert (recurgent.map(agent.f, [given := []] * 4), given) == (expected, after)


class Shop(Agent):
    items: list[dict] = []  # noqa: RUF012
    count: int = 0

    def add(self, item):
        self.items.append(item)
        self.items[0]["seen"] = True
        self.runtime_context["count"] += 1

    def buy(self, name: str) -> int: ...


BUY = """
def buy(self, name):
    mine = self.items
    self.add({"name": name})
    if name == "gun":
        raise Refused("no")
    return len(mine)
"""


def test_a_real_methods_changes_in_place_are_undone_when_the_program_refuses():
    shop = typed(Shop, buy=BUY)
    shop.items = mine = [first := {"name": "egg"}]
    with pytest.raises(Refused):
        shop.buy("gun")
    assert (mine, first, shop.count) == ([{"name": "egg"}], {"name": "egg"}, 0)
    assert (shop.buy("tea"), len(mine), first["seen"], shop.count) == (2, 2, True, 1)
    assert shop.items is mine


def test_a_childs_changes_in_place_are_undone_with_its_parent(scripted):
    agent, _ = scripted({"f": method("x.add(1)\nraise Refused('no')"), "add": "self.xs += args"})
    child = agent.delegate("child").remember(xs=(mine := []))
    with pytest.raises(Refused):
        agent.f(child)
    assert mine == child.xs == []


def test_map_of_a_method_that_returns_its_edited_row_leaves_the_rows(scripted):
    agent, _ = scripted(method("x['n'] += 1\nreturn x"))
    given = [{"n": n} for n in range(300)]
    assert recurgent.map(agent.f, given) == [{"n": n + 1} for n in range(300)]
    assert given == [{"n": n} for n in range(300)]


def test_siblings_in_threads_each_change_their_own_row_and_the_state(scripted):
    body = "with concurrent.futures.ThreadPoolExecutor(8) as pool: [*pool.map(self.g, x)]"
    edit = "def g(self, row):\n    row['n'] += 1\n    self.seen.append(row)"
    agent, _ = scripted({"f": "import concurrent.futures\n" + method(body), "g": edit})
    agent.remember(seen=[]).f(given := [{"n": n} for n in range(40)])
    assert given == [{"n": n + 1} for n in range(40)]
    assert {*map(id, agent.seen)} == {*map(id, given)}


@pytest.mark.parametrize("size", [3, 3000])
def test_a_sibling_sees_a_change_to_an_entry_that_the_program_holds_under_another_name(
    scripted, size
):
    body = "x.append(0)\nmine = x[:]\nself.keep(mine)\nmine.append(0)\nself.sizes = self.count()"
    keep, count = "self.kept = args[0]", "result = len(self.items), len(self.kept)"
    agent, _ = scripted({"f": method(body), "keep": keep, "count": count})
    agent.remember(items=[0] * size).f(agent.items)
    assert agent.sizes == (size + 1, size + 2)


def test_a_counter_that_is_declared_as_a_dict_is_changed_in_place():
    class Tally(Agent):
        def bump(self, counts: dict[str, int]) -> None: ...

    counts = Counter(a=1)
    Tally(provider=ScriptedProvider("def bump(self, counts): counts['a'] += 1")).bump(counts)
    assert counts == Counter(a=2)
