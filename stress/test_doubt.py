"""Samples, audits and reviews: any data is shown or passed over, and doubt is marked exactly."""

import contextlib
import itertools
import json

import hypothesis
import pytest
from hypothesis import strategies as st

import recurgent
from interrupting import interrupted, points_in
from recurgent import Agent, RecurgentError, times
from recurgent.runtime.generation.samples import texts
from recurgent.signatures.words import value_of
from recurgent.storage.redaction import Redactor
from recurgent.testing import ScriptedProvider

from .harness import scaled
from .test_parsers import fuzzing, slow_pieces, texts_like
from .values import ODD_NUMBERS, ODD_TEXTS, damaged_text, nested, odd_value, spoiled

pytestmark = pytest.mark.filterwarnings(
    "ignore::pytest.PytestUnraisableExceptionWarning",
    "ignore::SyntaxWarning",
    "ignore::DeprecationWarning",
)

PAGE = (
    '<!DOCTYPE html><table class="a1"><tr><th>b<th>c</tr><tr><td>&amp;<td><a href=d>e</a></table>'
    "<!-- f --><![CDATA[g]]><?h?><script>i<j</script><ul><li>k<br/></ul>&#1;"
)
TABLE = 'Sales\nname;"a ""b""";n\nc;"d\ne";1,5\nf;g;2\r\nh;;3\n'


def describe(text):
    return [texts.as_json(text), *(texts.describe(text, Redactor(), n, 4000) for n in (0, 8))]


#: Each parser, and a sample whose pieces make its input.
PARSERS = {
    "page": (describe, PAGE),
    "table": (describe, TABLE),
    "lines": (describe, '{"a": [1.5, "b"]}\n{"a": null}\n12:30 WARN c=d\n'),
    "typed answer": (lambda word: value_of(word, float | None), "({'a': [1e3]}, -2.50, 1+2j)"),
    "time": (times.moment, "last 1.5 weeks ago 2026-03-09T14:30+01:00 9 March"),
}


@pytest.mark.parametrize("name", PARSERS)
@fuzzing(200)
@hypothesis.given(st.data())
def test_text_is_read_or_refused(name, data):
    parse, sample = PARSERS[name]
    with contextlib.suppress(RecurgentError):
        parse(data.draw(texts_like(sample)))


@pytest.mark.parametrize("name", PARSERS)
def test_repeating_any_piece_costs_in_proportion(name, chance, clean_heap):
    assert not slow_pieces(*PARSERS[name], chance, 30)


def odd_items(chance):
    row = {"name": "Ann", "amount": "1.204,77", "tags": ["a", 2], 3: None}
    make = chance.choice(
        [
            lambda: chance.choice(ODD_TEXTS),
            lambda: chance.choice([None, *ODD_NUMBERS]),
            lambda: damaged_text(chance.choice([PAGE, TABLE, json.dumps(row)]), chance),
            lambda: spoiled(row, chance),
            lambda: odd_value(chance),
        ]
    )
    return [make() for _ in range(chance.choice([1, 2, 3, 30]))]


def test_any_items_give_a_bounded_prompt_and_a_report(chance, figure):
    reports = 0
    for _ in range(rounds := scaled(40)):
        items, code = odd_items(chance), "def kind(self, item): return type(item).__name__"
        provider, samples = ScriptedProvider({"kind": code}), chance.choice([0, 1, 8])
        agent = Agent("sorter", provider=provider, samples=samples, store=False)
        with contextlib.suppress(recurgent.UsageError):  # An item may be too deep to pass.
            report = recurgent.audit(agent.kind, items, programs=2)
            assert repr(report).encode() and report._repr_html_().encode()
            kinds = [type(item).__name__ for item in items]
            assert report.suspects == [
                at for at, it in enumerate(report.results) if it != kinds[at]
            ]
            assert recurgent.map(agent.kind, items) == report.results == kinds
            reports += 1
        assert all(len(request.user_prompt.encode()) < 80_000 for request in provider.requests)
    assert reports > rounds / 2
    figure(f"{reports} of {rounds} sets of items could be passed")


@pytest.mark.parametrize("depth", [200, 330, 600, 900])
@pytest.mark.parametrize("result", ["item", "1", "item.missing"])
def test_a_deep_item_is_passed_or_refused(depth, result):
    provider = ScriptedProvider({"take": f"def take(self, item): return {result}"})
    for wrap in (lambda inner: [inner], lambda inner: {"a": inner}):
        items = [nested(depth, wrap)] * 2
        for work, given in itertools.product((recurgent.map, recurgent.audit), (list, iter)):
            with contextlib.suppress(RecurgentError):
                agent = Agent("taker", provider=provider, store=False, max_attempts=1)
                assert work(agent.take, given(items))


def rival(wrong, failing):
    return f"def half(self, n):\n    assert n % {failing}\n    return n // 2 + (n % {wrong} == 0)"


def test_the_suspects_of_many_items_are_exactly_those_that_differ(chance):
    divisors = chance.sample([101, 103, 107, 109, 113, 127], 6)
    provider = ScriptedProvider(map(rival, divisors[:3], divisors[3:]))
    agent = Agent("halver", provider=provider)
    assert agent.half(1) == 0
    items = [chance.randrange(10**6) for _ in range(scaled(50_000))]
    report = recurgent.audit(agent.half, iter(items), programs=3)
    wrong, failing = divisors[0], divisors[3]
    assert report.results == [n // 2 + (n % wrong == 0) if n % failing else None for n in items]
    differs = [
        0 < sum(n % it == 0 for it in divisors[:3]) < 3 or not all(n % it for it in divisors[3:])
        for n in items
    ]
    assert report.suspects == [at for at, is_suspect in enumerate(differs) if is_suspect]


def test_an_interrupted_review_can_be_done_again(chance, figure, tmp_path):
    wrong, right = "def size(self, n): return n", "def size(self, n): return abs(n)"

    def prepared(store):
        agent = Agent("ruler", provider=ScriptedProvider(wrong, [right] * 9), store=store)
        agent.size(1)
        return lambda: recurgent.review(agent.size, [1, -2, -3], lambda it: abs(it.item), 2, 2)

    prepared(tmp_path / "warm")()
    points = points_in(prepared(tmp_path / "counted"))
    for point in (chosen := chance.sample(range(points), scaled(25))):
        review = prepared(store := tmp_path / str(point))
        where = interrupted(review, point)
        assert review().results == [1, 2, 3], where
        assert Agent("ruler", frozen=True, store=store).size(-5) == 5, where
    figure(f"{len(chosen)} of {points:,} points")
