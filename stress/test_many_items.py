"""Judges at scale: overlapping maps, the cache of replies, streams and distilled classifiers."""

import contextlib
import dataclasses
import enum
import json
import random
import re
import sys
import threading
import time
import traceback
from decimal import Decimal
from typing import Literal

import hypothesis
import pytest

import recurgent
from interrupting import interrupted, points_in
from recurgent import Agent, RecurgentError, UsageError
from recurgent.signatures.answers import AnswerReader
from recurgent.signatures.validation import Expectation, Mismatch
from recurgent.testing import ScriptedProvider
from recurgent_providers import Provider, Reply

from .harness import output_of, python, scaled, wait_until
from .test_parsers import fuzzing, texts_like
from .values import ODD_TEXTS, damaged_text, spoiled

pytestmark = pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")


class Desk(Agent):
    @recurgent.judge
    def double(self, n: int) -> int:
        """Twice the number."""

    @recurgent.judge
    def topic(self, text: str) -> Literal["billing", "shipping"]:
        """The topic of the ticket."""

    @recurgent.judge
    def reply(self) -> str:
        """A short answer."""


def doubled(request):
    """The answer comes after a time that depends on the item, so that answers overtake."""
    n = int(re.findall(r"\d+", request.user_prompt)[-1])
    time.sleep(random.Random(n).random() * 0.004)
    return str(2 * n)


def desk(**settings):
    return Desk(provider=ScriptedProvider({"double": doubled}), **settings)


class Size(enum.Enum):
    SMALL = 1
    PAIR = (2, 3)


@dataclasses.dataclass
class Line:
    price: Decimal
    size: Size
    counts: dict[int, float]
    parts: "list[Line] | Literal['None', 'Few']"


LINE = '{"price": 1.10, "size": "PAIR", "counts": {"1": 2e3}, "parts": "few"}'


@pytest.mark.parametrize("kind", [Line, list[Decimal | None], int, str, {"type": "array"}])
@fuzzing(200)
@hypothesis.given(texts_like(f"See [1]: [{LINE}]\n```json\n{LINE}\n```") | texts_like(LINE))
def test_a_reply_gives_the_type_or_is_asked_again(kind, reply):
    expected = Expectation(kind)
    try:
        value = AnswerReader(expected).read_reply(reply)
    except Mismatch:
        return
    expected.check(value)


ASKING = """
def enter(self, n):
    if n % 11 == 0:
        raise Refused("eleven")
    if n % 7 == 0:
        post(-n)
    twice = ask(f"Double {n}", int) if n % 5 else 0
    if n % 3 == 0:
        post(twice)
    if n % 97 == 0:
        self.total += twice
    return twice + self.total
"""


def test_an_overlapping_map_does_what_a_loop_does(chance):
    def run(work):
        posted = []

        def post(n):
            posted.append((n, threading.get_ident()))

        provider = ScriptedProvider({"enter": ASKING, "ask": doubled})
        agent = Agent("clerk", provider=provider, tools=[post], tolerant=True, store=False)
        results = work(agent.remember(total=0).enter)
        return results, posted, agent.total

    for _ in range(scaled(3)):
        items = [1, *(chance.randrange(1000) for _ in range(80))]
        assert run(lambda it: recurgent.map(it, items)) == run(lambda it: [*map(it, items)])  # noqa: B023


def is_in_recurgent(innermost):
    modules = (frame.f_globals["__name__"] for frame, _ in traceback.walk_stack(innermost))
    return any(name.startswith(("recurgent.batch", "recurgent.runtime.llm")) for name in modules)


def test_an_interrupted_map_leaves_no_thread_and_goes_on_from_its_cache(chance, figure, tmp_path):
    def work(agent):
        return recurgent.map(agent.double, range(12))

    work(desk(cache=tmp_path / "warm"))
    counted = desk(cache=tmp_path / "counted")
    points = points_in(lambda: work(counted))
    for point in (chosen := chance.sample(range(points), scaled(20))):
        agent = desk(cache=(folder := tmp_path / str(point)))
        where = interrupted(lambda agent=agent: work(agent), point)
        wait_until(lambda: not any(map(is_in_recurgent, sys._current_frames().values())))
        kept, before = len([*folder.glob("*/*.json")]), recurgent.usage(agent).model_calls
        assert work(agent) == [*range(0, 24, 2)], where
        assert recurgent.usage(agent).model_calls - before == 12 - kept, where
    figure(f"{len(chosen)} of {points:,} points")


MAPPING = """
import sys, recurgent
from stress.test_many_items import desk
print(sum(recurgent.map(desk(cache=sys.argv[1]).double, range(200))))
"""


def test_processes_share_a_cache_although_one_is_killed(tmp_path):
    folder = tmp_path / "replies"
    with python("-c", MAPPING, folder) as doomed, python("-c", MAPPING, folder) as other:
        wait_until(lambda: len([*folder.glob("*/*.json")]) > 20)
        doomed.kill()
        assert output_of(other) == f"{199 * 200}\n"
    assert recurgent.map(desk(cache=folder, frozen=True).double, range(200)) == [*range(0, 400, 2)]


def test_a_damaged_reply_in_the_cache_is_replaced_or_refused(chance, tmp_path):
    agent = desk(cache=tmp_path / "replies")
    agent.double(0)
    [path] = (tmp_path / "replies").glob("*/*.json")
    whole = path.read_text()
    for _ in range(scaled(150)):
        kept = json.loads(whole)
        # A reply that was changed into another valid answer cannot be told from a real one.
        text = chance.choice([json.dumps(spoiled(kept, chance)), damaged_text(whole, chance)])
        path.write_text(text, errors="surrogatepass")
        try:
            assert type(agent.double(0)) is int
        except UsageError as error:
            assert "newer Recurgent" in str(error)


class Typist(Provider):
    """Writes its reply in pieces of any size."""

    scripted = True

    def __init__(self, text, chance):
        self._text, self._chance = text, chance

    def complete(self, request):
        for end in range(len(self._text)) if request.on_text else ():
            if self._chance.random() < 0.3:
                request.on_text(self._text[:end])
                time.sleep(0.0001)
        return Reply(text=self._text)


def test_the_pieces_of_a_stream_add_up_to_the_answer(chance, figure):
    parts = ["Hello", " ", "\n", '"', "\\", "<", "<think>", "</think>", "1 < 2", '"a"', "é😀"]
    parts += [text for text in ODD_TEXTS if len(text) < 5]
    restarts = 0
    for _ in range(rounds := scaled(150)):
        text = "".join(chance.choices(parts, [8] * 11 + [1] * (len(parts) - 11), k=6))
        agent = Desk(provider=Typist(text, chance), max_attempts=1, log=False)
        try:
            answer = agent.reply()
        except recurgent.ContractViolationError:
            continue
        try:
            assert "".join(recurgent.stream(agent.reply)) == answer, text
        except recurgent.ProviderError as error:
            # Only thinking that no tag opened may have been shown before it was known as such.
            assert error.retriable and "</think>" in text, text
            restarts += 1
    assert restarts < rounds / 4


def test_a_damaged_classifier_is_refused_or_still_right(chance, tmp_path):
    def topic(request):
        return '"billing"' if "invoice" in request.user_prompt else '"shipping"'

    judge = Desk(provider=ScriptedProvider({"topic": topic}), log=False).topic
    tickets = [f"{words} {n}" for n in range(200) for words in ("Refund invoice", "Lost parcel")]
    quick = recurgent.distill(judge, tickets, agreement=0.9)
    assert quick.results == ["billing", "shipping"] * 200 and quick.asked < 400
    quick.save(path := tmp_path / "topic.npz")
    whole = path.read_bytes()
    headers = [found.start() for found in re.finditer(b"PK[\1\3\5]", whole)]
    for _ in range(scaled(80)):
        at = min(chance.choice(headers) + chance.randrange(160), len(whole) - 1)
        rest = chance.choice([whole[at + 1 :]] * 4 + [whole[at:], b""])
        path.write_bytes(whole[:at] + chance.choice([b"\x0c", b"\x0e", chance.randbytes(1)]) + rest)
        with contextlib.suppress(RecurgentError):
            loaded = recurgent.Distilled.load(path, judge)
            assert (loaded("Refund invoice"), loaded.agreement) == ("billing", quick.agreement)
