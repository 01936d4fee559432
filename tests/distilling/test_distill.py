"""`recurgent.distill`, on made-up tickets whose labels a scripted model gives."""

import enum
import json
import pickle
import random
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recurgent
from recurgent import Agent, Distilled, UsageError
from recurgent.distilling import bounds
from recurgent.testing import ScriptedProvider

WORDS = {
    "billing": ["invoice", "refund", "charged", "receipt", "payment"],
    "login": ["locked", "signin", "reset", "account", "access"],
    "shipping": ["parcel", "courier", "delivery", "tracking", "late"],
}
FILLER = ["please", "help", "my", "the", "again", "today", "still", "now", "really", "about"]
FILLER += ["with", "thanks", "hello", "why"]
Topic = enum.Enum("Topic", {name: name for name in WORDS})


class Triage(Agent):
    @recurgent.judge
    def topic(self, text: str) -> Topic:
        """The topic of the ticket."""

    @recurgent.judge
    def is_billing(self, row: dict[str, str]) -> bool:
        """Whether it is about money."""


def tickets(count, seed=0, unclear=0.08):
    """Each text with its label. An unclear one has a label that no word gives away."""
    chance, made = random.Random(seed), {}
    while len(made) < count:
        label = chance.choice([*WORDS])
        words = chance.sample(FILLER, 5) + chance.sample(WORDS[label], 2) * (
            chance.random() > unclear
        )
        made[" ".join(chance.sample(words, len(words)))] = label
    return made


def triage(labels, **given):
    def shown(request):
        return json.loads(request.user_prompt.partition("The input, as JSON: ")[2].split("\n")[0])

    replies = {
        "topic": lambda it: labels[shown(it)["text"]],
        "is_billing": lambda it: json.dumps(labels[shown(it)["row"]["body"]] == "billing"),
    }
    provider = ScriptedProvider(replies)
    return Triage(provider=provider, log=False, **given), provider


def agreement_of(results, labels):
    return np.mean([it.value == label for it, label in zip(results, labels, strict=True)])


def test_most_items_are_labelled_locally_and_the_bound_holds_on_new_ones_too():
    labels, new = tickets(4000), tickets(500, seed=1)
    agent, provider = triage(new | labels)
    quick = recurgent.distill(agent.topic, labels, agreement=0.98)
    assert quick.asked == len(provider.requests) < 1400
    assert agreement_of(quick.results, labels.values()) >= quick.agreement >= 0.98
    assert agreement_of([*map(quick, new)], new.values()) >= 0.97
    assert 0 < len(provider.requests) - quick.asked < 100


@pytest.mark.parametrize("shares", [(1, 1, 1), (200, 1, 0), (1, 0, 0)])
def test_labels_that_cannot_be_learned_are_all_asked_for_and_it_says_so(capsys, shares):
    chance = random.Random(0)
    labels = {text: chance.choices([*WORDS], shares)[0] for text in tickets(900)}
    texts = [*labels, *[*labels][:300]]  # To recall a text that recurs is no learning.
    agent, provider = triage(labels | {"new": "login"})
    quick = recurgent.distill(agent.topic, texts, agreement=0.9)
    assert (quick.asked, quick.agreement) == (900, 1)
    assert agreement_of(quick.results, map(labels.get, texts)) == 1
    assert "nothing could be learned" in capsys.readouterr().err
    assert (quick("new"), len(provider.requests)) == (Topic.login, 901)


def test_too_few_items_are_all_asked_for_and_the_number_needed_is_named(capsys):
    labels = tickets(60)
    assert recurgent.distill(triage(labels)[0].topic, labels).asked == 60
    assert "takes 298 items" in capsys.readouterr().err
    assert recurgent.distill(triage({})[0].topic, []).results == []


@pytest.fixture(scope="module")
def labels():
    return tickets(1000, unclear=0.02)


def test_a_strange_text_a_bad_argument_and_a_changed_state_go_to_the_judge(labels):
    clear = "invoice refund please"
    agent, provider = triage(labels | {"Ωμέγα": "login", clear: "shipping", "": "login"})
    quick = recurgent.distill(agent.topic, labels, 0.9)
    assert (quick(clear), len(provider.requests)) == (Topic.billing, quick.asked)
    assert quick("Ωμέγα") == quick("") == Topic.login
    with pytest.raises(UsageError, match="annotation"):
        quick([clear])
    agent.remember(rule="Refunds are for shipping now.")
    assert quick(clear) == Topic.shipping


def test_a_column_gives_a_column_and_rows_can_be_labelled(labels):
    column = pd.Series([None, *labels], index=range(5, 1006), name="body")
    agent, _ = triage(labels)
    results = recurgent.distill(agent.topic, column, 0.9).results
    assert results.index.equals(column.index) and results[5] is None
    assert agreement_of(results[1:], labels.values()) > 0.9
    quick = recurgent.distill(agent.is_billing, column[1:].to_frame(), 0.9)
    assert quick.results.dtype == bool and quick.asked < 600


def test_a_budget_binds_and_a_cache_lets_the_next_run_go_on(labels):
    agent, _ = triage(labels, cache=True, budget={"model_calls": 150})
    with pytest.raises(recurgent.BudgetExceededError) as raised:
        recurgent.distill(agent.topic, labels, 0.9)
    error, texts = raised.value, [*labels]
    known = {text: it.value for text, it in zip(texts, error.results, strict=True) if it}
    assert len(known) == 150 and known.items() <= labels.items()
    assert texts[error.index] in str(error)
    agent, provider = triage(labels, cache=True)
    quick = recurgent.distill(agent.topic, labels, 0.9)
    assert len(provider.requests) == quick.asked - 150
    replayed = recurgent.distill(triage({}, cache=True, frozen=True)[0].topic, labels, 0.9)
    assert replayed.results == quick.results


def test_a_tolerant_judge_gives_outcomes(labels):
    agent, _ = triage(labels | {"Ωμέγα": "nonsense"}, tolerant=True)
    quick = recurgent.distill(agent.topic, [*labels, "Ωμέγα"], 0.9)
    assert [each.status for each in quick.results] == ["ok"] * 1000 + ["error"]
    assert quick("invoice refund").value == Topic.billing


def test_what_is_saved_is_arrays_without_the_texts_and_fits_only_its_judge(labels, home):
    quick = recurgent.distill(triage(labels)[0].topic, labels, 0.9)
    assert not [file for file in home.rglob("*") if file.is_file()]
    quick.save("topic.npz")
    with np.load("topic.npz", allow_pickle=False) as arrays:
        assert "invoice" not in str(arrays["facts"]) and len([*arrays.values()]) == 4
    agent, provider = triage({}, frozen=True)
    loaded = Distilled.load("topic.npz", agent.topic)
    assert (loaded("late parcel"), loaded.agreement) == (Topic.shipping, quick.agreement)
    assert provider.requests == []
    with pytest.raises(UsageError, match="Distil the judge again"):
        Distilled.load("topic.npz", agent.remember(rule="new").topic)


def test_a_file_that_is_damaged_newer_or_holds_a_pickle_is_refused():
    judge = triage({})[0].topic
    recurgent.distill(judge, []).save("empty.npz")
    assert Distilled.load("empty.npz", judge).agreement == 1
    np.savez("pickle.npz", facts=np.array([{"format": 1}], dtype=object))
    np.savez("newer.npz", facts=np.array('{"format": 2}'))
    Path("plain.pkl").write_bytes(pickle.dumps({}))
    zipfile.ZipFile("other.zip", "w").close()
    for name in ("pickle.npz", "newer.npz", "plain.pkl", "other.zip", "missing.npz"):
        with pytest.raises(UsageError, match=name):
            Distilled.load(name, judge)


@settings(max_examples=30)
@given(st.integers(0, 500), st.binary(max_size=4))
def test_no_damage_to_a_file_gives_another_error(tmp_path_factory, at, junk):
    judge, file = triage({})[0].topic, tmp_path_factory.mktemp("saved") / "a.npz"
    recurgent.distill(judge, []).save(file)
    data = file.read_bytes()
    file.write_bytes(data[: at % len(data)] + junk + data[at % len(data) + 2 :])
    try:
        assert Distilled.load(file, judge).agreement == 1
    except UsageError as error:
        assert "a.npz" in str(error)


@pytest.mark.parametrize("agreement", [0.8, 0.95, 0.98, 0.999])
@pytest.mark.parametrize("errors", [0, 1, 7])
def test_the_sample_is_the_smallest_that_shows_the_bound(agreement, errors):
    count = bounds.items_needed(agreement, errors)
    assert bounds.lower_bound(errors, count) >= agreement > bounds.lower_bound(errors, count - 1)
    assert bounds.errors_allowed(count, agreement) == errors


def test_the_stated_bound_fails_in_about_one_sample_of_twenty():
    """A guess is wrong with a chance that falls as its lead grows, so the true rate is known."""
    chance, failures = np.random.default_rng(0), 0
    for _ in range(1000):
        leads = chance.random(400)
        truth = np.where(chance.random(400) < (1 - leads) / 2, "b", "a")
        threshold = bounds.threshold_for(0.98, ["a"] * 400, leads, truth)
        failures += 1 - (1 - threshold.lead) ** 2 / 4 < threshold.agreement
    assert 30 <= failures <= 70


@pytest.mark.parametrize(
    ("name", "items", "agreement", "words"),
    [
        ("add", ["a"], 0.9, "by a program"),
        ("topic", "one text", 0.9, "iterable of items, not str"),
        ("topic", ["a"], 98, "such as 0.98"),
        ("topic", ["a"], 1, "recurgent.map"),
        ("topic", iter(int, 1), 0.9, "up to 2,000,000"),
    ],
)
def test_a_wrong_use_is_refused_before_any_request(name, items, agreement, words):
    agent, provider = triage({})
    with pytest.raises(UsageError, match=words):
        recurgent.distill(getattr(agent, name), items, agreement)
    assert provider.requests == []


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(UsageError, match=r"\.\[distill\]"):
        recurgent.distill(triage({})[0].topic, ["a"])


def test_a_generator_may_yield_one_row_again_and_again():
    def rows():
        row = {}
        for row["body"] in labels:
            yield row

    labels = {"my invoice": "billing", "my parcel": "shipping"}
    assert recurgent.distill(triage(labels)[0].is_billing, rows()).results == [True, False]


def test_an_item_does_not_get_the_label_of_a_text_that_spells_it():
    agent, _ = triage({"null": "login"}, tolerant=True)
    results = recurgent.distill(agent.topic, ["null", None]).results
    assert [it.status for it in results] == ["ok", "error"]
