"""Released pickles load, and new ones name only one function of ours."""

import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import pytest

from fixtures.make_pickles import things
from recurgent import Agent, UsageError

RELEASED = Path(__file__).with_name("fixtures") / "pickles-0.1.0"
#: For each pickle: an expression of the loaded `it`, and what that prints.
USES = {
    "child": ("it.middle([1, 5, 9])", "5"),
    "method": ("it([2, 4])", "3.0"),
    "stand-in": ("it", "Line(size=<Size.SMALL: 's'>, pair=Pair(left=1, right=2))"),
    "usage": ("it", "Usage(model_calls=3, input_tokens=0, output_tokens=0, usd=None)"),
    "budget": ("it == __import__('recurgent').Budget(depth=3)", "True"),
    "outcome": ("it.status, it.error_type", "error invalid_code"),
    "server": ("it", "<McpServer 127.0.0.1:9>"),
    "tool": ("it is __import__('recurgent.memory.notes').memory.notes.search_notes", "True"),
    "annotation": ("[it]", "[int]"),
}


class Till(Agent):
    total: int = 0


def used_in_a_new_process(data, expression):
    """Nothing of Recurgent is imported before the pickle asks for it."""
    code = f"import pickle, sys; it = pickle.load(sys.stdin.buffer); print({expression})"
    return subprocess.check_output([sys.executable, "-c", code], input=data).decode().strip()


def modules_of_ours(data):
    texts = [text for _, text, _ in pickletools.genops(data) if isinstance(text, str)]
    return {text for text in texts if text.startswith("recurgent")} - {"recurgent.jsonl"}


@pytest.mark.parametrize("name", USES)
def test_a_released_pickle_loads(name):
    expression, printed = USES[name]
    assert used_in_a_new_process((RELEASED / f"{name}.pickle").read_bytes(), expression) == printed


def test_a_new_pickle_names_one_function_and_loads():
    made = things()
    assert made.keys() == USES.keys()
    for name, (expression, printed) in USES.items():
        data = pickle.dumps(made[name])
        assert modules_of_ours(data) == {"recurgent.pickling"}, name
        assert used_in_a_new_process(data, expression) == printed


def test_a_subclass_is_pickled_by_its_own_name():
    data = pickle.dumps(Till().remember(total=3))
    assert modules_of_ours(data) == {"recurgent.pickling"}
    assert (type(loaded := pickle.loads(data)), loaded.total) == (Till, 3)


def test_agents_that_hold_each_other_survive():
    first, second = Agent("first"), Agent("second")
    first.other, second.other = second, first
    loaded = pickle.loads(pickle.dumps(first))
    assert loaded.other.other is loaded


def test_a_name_from_a_newer_release_says_to_upgrade():
    data = pickle.dumps(Agent("till")).replace(b"agent", b"robot")
    with pytest.raises(UsageError, match="Upgrade"):
        pickle.loads(data)
