"""A program sees the caller's classes as dataclasses; exported, it meets the real ones."""

import dataclasses
import logging
import os
import subprocess
import sys

import pydantic
import pytest

import recurgent
from recurgent import Agent
from recurgent.testing import ScriptedProvider

LOG = logging.getLogger("depot")
TOKEN = os.environ.get("DEPOT_TOKEN", "unset")


class Parcel(pydantic.BaseModel):
    grams: int = 0
    town: str = pydantic.Field(alias="Town")


@dataclasses.dataclass
class Route:
    stops: list[Parcel]

    def length(self):
        return len(self.stops)


class Depot(Agent):
    """Sends parcels."""

    route: Route = Route([Parcel(Town="Ayr")])

    def repack(self, parcel: Parcel) -> Parcel: ...

    def plan(self, parcel: Parcel) -> Route: ...

    def credentials(self):
        return LOG.name, TOKEN


def export_from_store():
    command = [sys.executable, "-m", "recurgent", "export", "Depot"]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    "body",
    [
        "return Parcel(parcel.grams + 1, town=parcel.town)",
        "return Parcel(town=parcel.town, grams=parcel.grams + 1)",
        "return dataclasses.replace(parcel, grams=parcel.grams + 1)",
        "return Parcel(**dataclasses.asdict(parcel) | {'grams': parcel.grams + 1})",
    ],
)
def test_a_model_is_built_as_the_program_meant_it(run_export, body):
    depot = Depot(provider=ScriptedProvider(f"def repack(self, parcel):\n    {body}"))
    expected = depot.repack(Parcel(Town="Ayr"))
    script = "print(Depot().repack(Parcel(Town='Ayr')))"
    assert run_export(recurgent.export(depot), script) == str(expected) == "grams=1 town='Ayr'"


def test_a_programs_copy_of_a_class_gives_way_to_the_real_one(run_export):
    code = (
        "@dataclass\nclass Route:\n    stops: list\ndef plan(self, parcel): return Route([parcel])"
    )
    depot = Depot(provider=ScriptedProvider(code))
    depot.plan(Parcel(Town="Ayr"))
    script = "print(Depot().plan(Parcel(Town='Ayr')).length())"
    assert run_export(recurgent.export(depot), script) == "1"


def test_state_keeps_its_nested_records(run_export):
    assert run_export(recurgent.export(Depot()), "print(Depot().route.stops[0].town)") == "Ayr"


def test_a_constant_is_exported_as_its_line_and_not_as_its_value(run_export, monkeypatch):
    monkeypatch.setitem(globals(), "TOKEN", "the exporter's")
    monkeypatch.setenv("DEPOT_TOKEN", "the importer's")
    source = recurgent.export(Depot())
    assert "exporter's" not in source
    assert run_export(source, "print(*Depot().credentials())") == "depot the importer's"


def test_from_the_store_a_required_field_may_follow_an_optional_one(run_export):
    provider = ScriptedProvider("def plan(self, parcel): return Route([parcel])")
    Depot(provider=provider).plan(Parcel(Town="Ayr"))
    script = "print(Depot().plan(Parcel(town='Uig')).stops[0].town)"
    assert run_export(export_from_store().stdout, script) == "Uig"


def test_the_store_alone_cannot_give_a_class_that_only_the_state_holds():
    provider = ScriptedProvider("def repack(self, parcel): return parcel")
    Depot(provider=provider).repack(Parcel(Town="Ayr"))
    assert "`Route`, which only the class has" in export_from_store().stderr
