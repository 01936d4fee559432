"""`programs build`, `check` and `prune`, and exports: killed, run twice at once, or damaged."""

import contextlib
import json
import shutil
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from recurgent import RecurgentError
from recurgent.cli.app import app

from .harness import output_of, python, scaled, wait_until
from .values import damaged_text, spoiled

pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")

HEAD = '''
from dataclasses import dataclass
from typing import Literal, Optional
import recurgent
from recurgent.testing import ScriptedProvider

def write(request):
    box = request.method.removeprefix("weigh_")
    return f"def weigh_{box}(self, item, unit): return item.grams * len(unit) + {box}"

@dataclass
class Item:
    grams: int
    name: Optional[str] = None

class Scale(recurgent.Agent, provider=ScriptedProvider([write] * 1000)):
    """Weighs things."""

    tare: int = 0
'''
METHOD = '''
    def weigh_{n}(self, item: Item, unit: Literal["g"] = "g") -> int:
        """The weight with its box.

        >>> weigh_{n}(Item(0))
        {n}
        """
'''


@pytest.fixture
def declare(monkeypatch):
    """`declare(count)` writes the module `scales`, with so many methods."""
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("recurgent.toml").write_text('store = "programs"\n')
    yield lambda count: Path("scales.py").write_text(
        HEAD + "".join(METHOD.format(n=n) for n in range(count))
    )
    sys.modules.pop("scales", None)


def command(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False)


def test_a_killed_build_is_finished_by_two_at_once(declare):
    declare(count := scaled(21, least=3))
    build = "-m", "recurgent", "programs", "build", "scales"
    with python(*build):
        wait_until(lambda: len([*Path("programs").glob("*/*.py")]) >= count // 3)
    with python(*build) as one, python(*build) as other:
        output_of(one), output_of(other)
    assert len([*Path("programs").glob("*/*.py")]) == count
    assert f"{count} ok, 0 failing" in command("programs", "check", "--agent", "scales").output
    assert "Nothing to prune" in command("programs", "prune", "scales").output


def test_a_damaged_source_or_record_is_checked_and_exported_or_refused(declare, chance):
    declare(1)
    assert command("programs", "build", "scales").exit_code == 0
    shutil.copytree("programs", "whole")
    source, [record] = Path("scales.py"), Path("programs").glob("*/weigh_0.json")
    whole = source.read_text()
    for _ in range(scaled(30)):
        shutil.rmtree("programs"), shutil.copytree("whole", "programs")
        if chance.random() < 0.3:
            source.write_text(damaged_text(whole, chance), errors="replace")
        else:
            source.write_text(whole)
            record.write_text(json.dumps(spoiled(json.loads(record.read_text()), chance)))
        with contextlib.suppress(RecurgentError):
            command("programs", "check")
        with contextlib.suppress(RecurgentError):
            compile(command("export", "Scale").stdout, "export", "exec")
