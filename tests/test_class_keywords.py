"""Settings as the keywords of a class."""

import runpy
from pathlib import Path
from typing import Generic, TypeVar

import pytest

from recurgent import Agent, DeniedError, FrozenError, UsageError
from recurgent.testing import ScriptedProvider

ONE = {"one": "def one(self): return 1"}


class Frozen(Agent, frozen=True, provider=ScriptedProvider(ONE), store=False):
    """Counts."""


def test_a_subclass_inherits_them_and_the_constructor_wins(monkeypatch):
    class Tolerant(Frozen, Generic[TypeVar("T")], tolerant=True): ...

    class Thawed(Tolerant, frozen=False): ...

    monkeypatch.setenv("RECURGENT_TOLERANT", "0")
    assert Tolerant().one().error_type == "frozen"
    assert Thawed().one().value == Frozen(frozen=False).one() == 1


def test_a_child_has_those_of_its_class_over_its_parents():
    parent = Agent("parent", frozen=False)
    with pytest.raises(FrozenError):
        parent.delegate(Frozen).one()
    assert parent.delegate(Frozen, frozen=False).one() == 1


@pytest.mark.parametrize(
    ("keywords", "said"), [({"stroe": "x"}, "store"), ({"timeout": -1}, "Bad")]
)
def test_a_mistake_stops_the_class_statement(keywords, said):
    with pytest.raises(UsageError, match=said):

        class Bad(Agent, **keywords): ...


def test_a_mixin_gets_its_own_keywords():
    class Tagged:
        def __init_subclass__(cls, tag=None):
            cls._tag = tag

    class Both(Frozen, Tagged, tag="x", tolerant=True): ...

    assert (Both._tag, Both().one().error_type) == ("x", "frozen")


def test_paths_start_at_the_file_that_gives_them(tmp_path):
    (data := tmp_path / "library/data").mkdir(parents=True)
    (data / "a.txt").write_text("inside")
    (tmp_path / "library/base.py").write_text(
        "from recurgent import Agent\nclass Base(Agent, store='programs', read=['data']): ..."
    )

    class Reader(runpy.run_path(tmp_path / "library/base.py")["Base"]): ...

    provider = ScriptedProvider({"load": "def load(self, path): return open(path).read()"})
    assert Reader(provider=provider).load(str(data / "a.txt")) == "inside"
    assert [*tmp_path.glob("library/programs/*/load.py")] and not [*Path().iterdir()]
    with pytest.raises(DeniedError):
        Reader(provider=provider, read=["data"]).load(str(data / "a.txt"))
