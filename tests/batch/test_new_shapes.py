"""A later `map` with shapes that its program never saw, and junk under `tolerant`."""

import random
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import recurgent
from amounts import NAIVE, PLAIN, RIGHT, amounts, odd_places, value_of
from recurgent import ContractViolationError, RecurgentError
from recurgent.cli.app import app
from recurgent.notices import notice_once

MIXED = amounts(5000, seed=1)
VALUES = [*map(value_of, MIXED)]


@pytest.fixture
def clerk(scripted):
    """Makes agents whose stored program was written for plain amounts."""
    recurgent.map(scripted(NAIVE, store="programs")[0].clean, amounts(300, odd=0))
    return lambda *replies, **settings: scripted(*replies, store="programs", **settings)


def committed():
    return {
        file: file.read_text()
        for file in Path("programs").rglob("clean*.json")
        if not file.name.endswith(".calls.json")
    }


@pytest.mark.parametrize("kind", [list, pd.Series, iter])
@pytest.mark.parametrize("is_parallel", [False, True])
def test_new_shapes_are_shown_once_and_the_amended_program_answers_all(clerk, kind, is_parallel):
    agent, provider = clerk(RIGHT)
    with ThreadPoolExecutor(2) as executor:
        results = recurgent.map(agent.clean, kind(MIXED), executor if is_parallel else None)
    assert [*results] == VALUES
    [request] = provider.requests
    assert NAIVE in request.user_prompt and re.search(r"'\(\d.*like this", request.user_prompt)
    later, provider = clerk()
    assert recurgent.map(later.clean, ["(1.00)", "2.000,50"]) == [-1, 2000.5]
    assert not provider.requests


def test_a_program_that_the_model_keeps_is_not_asked_about_again(clerk, log_lines):
    agent, provider = clerk(NAIVE)
    assert recurgent.map(agent.clean, MIXED) == recurgent.map(clerk()[0].clean, MIXED)
    assert len(provider.requests) == 1 and not [*Path("programs").rglob("*.old")]
    [asked] = [line for line in log_lines()[1:] if line["model_calls"]]
    assert asked["result"] == "new shapes: the program was kept"


def test_an_iterator_that_brings_a_new_shape_late_has_it_shown(clerk):
    agent, _ = clerk(RIGHT)
    texts = amounts(3000, odd=0) + ["(1.50)"] * 500
    assert recurgent.map(agent.clean, iter(texts)) == [*map(value_of, texts)]


def test_a_wrong_answer_to_a_single_call_does_not_hold_the_amendment_back(clerk):
    agent, _ = clerk(RIGHT)
    assert agent.clean("(3.00)") == 3
    assert recurgent.map(agent.clean, MIXED) == VALUES


def test_an_amendment_that_breaks_the_known_shapes_is_an_error(clerk):
    agent, _ = clerk("def clean(self, text): return -len(text)", max_attempts=1)
    with pytest.raises(ContractViolationError, match="earlier call") as raised:
        recurgent.map(agent.clean, MIXED)
    first = odd_places(MIXED)[0]
    assert (raised.value.index, raised.value.results) == (first, VALUES[:first])


@pytest.mark.parametrize("kind", [list, iter])
@pytest.mark.parametrize("is_parallel", [False, True])
def test_a_tolerant_map_then_fails_only_the_items_of_the_new_shapes(clerk, kind, is_parallel):
    agent, provider = clerk({"clean": "def clean(self, text): return -len(text)"}, tolerant=True)
    with ThreadPoolExecutor(2) as executor:
        outcomes = recurgent.map(agent.clean, kind(MIXED[:600]), executor if is_parallel else None)
    failed = [at for at, each in enumerate(outcomes) if each.error_type == "contract_violation"]
    assert failed == odd_places(MIXED[:600]) and len(provider.requests) == 3
    assert all(it.value in (None, value) for it, value in zip(outcomes, VALUES, strict=False))


def test_other_values_rare_shapes_and_taught_shapes_cause_no_request(clerk, log_lines):
    agent, provider = clerk()
    before = committed()
    recurgent.map(agent.clean, [f"{n * 1237}.5" for n in range(999)] + ["(1.00)"])
    assert before and committed() == before
    assert sum(line.get("new_shape_rows", 0) for line in log_lines()) == 1
    recurgent.teach(agent.clean, ("1,200",), returns=1200.0)
    assert recurgent.map(agent.clean, ["3,400", "5,600"]) == [3400, 5600]
    assert not provider.requests


@pytest.mark.parametrize("settings", [{"frozen": True}, {"frozen": "code"}, {"samples": 0}, {}])
def test_with_no_model_the_result_is_given_and_the_log_counts_the_rows(clerk, log_lines, settings):
    agent, provider = clerk(**settings)
    before = committed()
    assert recurgent.map(agent.clean, MIXED)[0] == 12.5
    counts = [line["new_shape_rows"] for line in log_lines() if "new_shape_rows" in line]
    assert counts == [len(odd_places(MIXED))]
    assert len(provider.requests) == (not settings) and committed() == before
    assert f"{counts[0]} of new shapes" in CliRunner().invoke(app, ["log"]).output


def test_the_remembered_shapes_hold_no_values(scripted):
    agent, _ = scripted("def clean(self, row): return len(row)", store="programs")
    recurgent.map(agent.clean, [{"Canary": "#!?", "password": "a1!"}])
    [record] = committed().values()
    assert re.search(r'"shapes": {"#[0-9a-f]{8}": \["[0-9a-f]{8}"\]}', record)
    assert "Canary" not in record and "#!?" not in record


def test_only_the_columns_that_a_program_reads_count(scripted, log_lines):
    code = "def both(self, row): return row['a'] + row['b']"
    agent, provider = scripted(code, store="programs")
    recurgent.map(agent.both, [{"a": "1", "b": "1", "note": "x"}] * 5)
    recurgent.map(agent.both, [{"a": "2", "b": "2", "note": "(x)", "more": "y"}] * 5)
    assert len(provider.requests) == 1
    frozen, _ = scripted(store="programs", frozen=True)
    recurgent.map(frozen.both, pd.DataFrame({"a": ["1", "-1", "-1"], "b": ["-1", "-1", "1"]}))
    assert [line["new_shape_rows"] for line in log_lines() if "new_shape_rows" in line] == [3]


@pytest.mark.parametrize("size", [3, 40, 2000])
@pytest.mark.parametrize("start", ["map", "call"])
def test_free_text_does_not_cause_a_request_on_each_run(scripted, size, start):
    rng, words = (
        random.Random(size),
        ["the", "kiln,", "fires", "12", "pots", "(on)", "Fridays!", "it's", "well-known"],
    )
    agent, provider = scripted({"size": "def size(self, text): return len(text)"})
    if start == "call":
        agent.size("hello")
    for _ in range(10):
        recurgent.map(
            agent.size, [" ".join(rng.choices(words, k=rng.randint(6, 20))) for _ in range(size)]
        )
    assert len(provider.requests) == 1


def test_an_amendment_of_an_approved_program_waits(clerk):
    approve = ["programs", "approve", "helper", "clean", "--store", "programs"]
    assert CliRunner().invoke(app, approve).exit_code == 0
    agent, provider = clerk(RIGHT)
    for _ in range(2):
        with pytest.raises(RecurgentError, match="waits for approval"):
            recurgent.map(agent.clean, MIXED)
    assert CliRunner().invoke(app, approve).exit_code == 0
    assert recurgent.map(agent.clean, MIXED) == VALUES and len(provider.requests) == 1


def test_a_small_model_that_writes_nothing_better_leaves_the_program(clerk, capsys):
    notice_once.cache_clear()  # This test may have run in the other sandbox.
    agent, provider = clerk({"clean": "def clean(self, text): return len(text)"})
    provider.small = True
    assert recurgent.map(agent.clean, MIXED) == recurgent.map(agent.clean, MIXED)
    assert len(provider.requests) == 3 and "recurgent.review" in capsys.readouterr().err


@pytest.mark.parametrize("place", ["first", "spread"])
@pytest.mark.parametrize("shapes", [1, 300])
def test_junk_costs_a_few_requests_for_each_kind_of_failure_and_none_on_the_next_run(
    scripted, place, shapes
):
    signs = [f"{a}{b}{c}" for a in "?!#&*+=" for b in "?!#&*+=" for c in "?!#&*+="]
    junk = [f"junk {at}{signs[at % shapes]}" for at in range(300)]
    items = junk + amounts(700, odd=0)
    if place == "spread":
        items = ["1.50", *random.Random(0).sample(items, 1000)]

    def requests():
        agent, provider = scripted({"clean": PLAIN}, tolerant=True)
        outcomes = recurgent.map(agent.clean, items)
        assert [each.status == "error" for each in outcomes] == [it in junk for it in items]
        assert {each.error_type for each in outcomes} == {None, "execution"}
        return len(provider.requests)

    assert requests() <= 1 + 3 * min(shapes, 3)
    # Junk that came before there was a program has its repairs tried in the second run.
    assert requests() <= (3 * min(shapes, 3) if place == "first" else 0)
    assert requests() == 0


def test_junk_leaves_another_shape_its_repair_and_a_strict_call_its_own(scripted):
    agent, provider = scripted([PLAIN] * 4, RIGHT, tolerant=True)
    outcomes = recurgent.map(agent.clean, ["1.5", "junk", "more", "(2.5)"])
    assert [each.value for each in outcomes] == [1.5, None, None, -2.5]
    strict, provider = scripted(
        RIGHT.replace("(self, text):", "(self, text):\n    text = text.replace('junk', '0')")
    )
    assert strict.clean("junk") == 0 and len(provider.requests) == 1


def test_a_loop_of_tolerant_calls_gives_up_too(scripted):
    agent, provider = scripted({"clean": PLAIN}, tolerant=True)
    outcomes = [agent.clean(text) for text in ["1.5", *(f"junk {at}" for at in range(300))]]
    assert len(provider.requests) == 10 and outcomes[-1].error_type == "execution"
