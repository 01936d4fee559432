"""A program that changes an argument and returns something else. Every reply is scripted."""

import shutil

import pytest

import recurgent
from recurgent import Agent
from recurgent.notices import notice_once
from recurgent.testing import ScriptedProvider

STRIP = "def strip(self, rows):\n    for row in rows:\n        row.pop('note', None)\n    {}"
SORTS = "def median(self, xs):\n    xs.sort()\n    return xs[len(xs) // 2]"
COPIES = "def median(self, xs):\n    return sorted(xs)[len(xs) // 2]"


def test_the_model_is_asked_to_return_the_changed_value(scripted):
    agent, provider = scripted(STRIP.format("return len(rows)"), STRIP.format("return rows"))
    assert agent.strip([{"id": 1, "note": "x"}]) == agent.strip([{"id": 1}]) == [{"id": 1}]
    assert "return the changed value" in provider.requests[1].user_prompt


@pytest.mark.parametrize("reply", [COPIES, SORTS, "def median(", recurgent.ProviderError("down")])
def test_it_is_asked_once_whatever_it_replies(scripted, home, capsys, reply):
    notice_once.cache_clear()
    agent, provider = scripted(SORTS, reply)
    assert (agent.median(xs := [3, 1, 2]), xs, len(provider.requests)) == (2, [3, 1, 2], 2)
    assert ("stays as it was" in capsys.readouterr().err) == (reply != COPIES)
    shutil.copytree(home / "programs", "copy")
    later, provider = scripted(store="copy")
    assert (later.median(xs), xs, provider.requests) == (2, [3, 1, 2], [])


def test_it_is_asked_when_a_later_item_of_a_map_is_the_first_to_change(scripted):
    agent, provider = scripted(SORTS, COPIES)
    items = [[1, 2, 3] for _ in range(20)] + [[9, 7, 8]] + [[3, 2, 1]]
    assert recurgent.map(agent.median, items) == [2] * 20 + [8, 2]
    assert (items[20], len(provider.requests)) == ([9, 7, 8], 2)


def test_a_small_model_and_a_frozen_agent_are_not_asked():
    provider = ScriptedProvider(SORTS)
    provider.small = True
    for agent in (Agent("helper", provider=provider), Agent("helper", frozen=True)):
        assert (agent.median(xs := [3, 1, 2]), xs) == (2, [3, 1, 2])
    assert len(provider.requests) == 1


def test_a_repair_must_change_the_arguments_as_earlier_calls_did(scripted, log_lines):
    idle = "def strip(self, rows):\n    len(rows)"
    mended = STRIP.format("return").replace("in rows", "in filter(None, rows)")
    agent, provider = scripted(STRIP.format("return"), idle, mended)
    agent.strip([{"note": "x"}])
    agent.strip(rows := [None, {"id": 1, "note": "y"}])
    assert (rows, log_lines()[-1]["args"]) == ([None, {"id": 1}], [[None, {"id": 1, "note": "y"}]])
    assert "expected its argument to end as [{}]" in provider.requests[2].user_prompt
