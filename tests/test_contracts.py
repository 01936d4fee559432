import json
from pathlib import Path

import jsonschema
import pytest
import yaml

import recurgent
from recurgent import Agent, RecurgentError
from recurgent.testing import ScriptedProvider

CONTRACTS = Path(__file__).parents[1] / "contracts"
SCENARIOS = yaml.safe_load((CONTRACTS / "scenarios.yaml").read_text())["scenarios"]


def validator(name):
    schema = json.loads((CONTRACTS / f"{name}.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


@pytest.mark.parametrize("debug", [False, True])
@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario["name"])
def test_scenario_holds_and_leaves_valid_files(scenario, debug, home, log_lines):
    provider = ScriptedProvider(scenario["replies"])
    settings = {"provider": provider, "debug": debug, **scenario.get("settings", {})}
    agent = Agent("subject", **settings)
    for step in scenario["steps"]:
        seen = {}
        if "fresh" in step:
            agent = Agent("subject", **settings, **step["fresh"])
        agent.remember(**step.get("set", {}))
        if "call" in step:
            try:
                method = getattr(agent, step["call"])
                seen["returns"] = method(*step.get("args", ()), **step.get("kwargs", {}))
            except RecurgentError as error:
                seen["error"] = error.error_type
        seen |= {"state": dict(agent.runtime_context), "requests": len(provider.requests)}
        for name in step.keys() & {"returns", "error", "state", "requests"}:
            assert seen.get(name) == step[name], (step, seen)

    schema = validator("log-entry")
    assert len(log_lines()) == sum("call" in step for step in scenario["steps"])
    for line in log_lines():
        schema.validate(line)
        assert line.keys() <= schema.schema["properties"].keys()
    for file in home.glob("programs/*/*.json"):
        validator("stored-program").validate(json.loads(file.read_text()))


def test_a_typed_and_taught_record_fits_its_schema(home):
    class Doubler(Agent):
        calls: int = 0

        def double(self, x: int) -> int:
            """
            >>> double(2)
            4
            """

    agent = Doubler(provider=ScriptedProvider("def double(self, x): return 2 * x"))
    recurgent.teach(agent.double, (3,), returns=6)
    agent.double(1)
    files = [*home.glob("programs/*/*.json")]
    assert len(files) == 2
    for file in files:
        validator("stored-program").validate(json.loads(file.read_text()))


@pytest.mark.parametrize(
    ("contract", "is_valid"),
    [
        ({"role": "counter"}, True),
        ({"role": "counter", "purpose": "count", "deliverable": {"type": "integer"}}, True),
        ({"role": ""}, False),
        ({"role": "counter", "purpose": ""}, False),
        ({"role": "counter", "deliverable": {"type": "whole number"}}, False),
        ({"role": "counter", "deliverable": "integer"}, False),
    ],
)
def test_delegate_accepts_what_the_contract_schema_does(contract, is_valid):
    assert validator("delegation-contract").is_valid(contract) == is_valid
    if is_valid:
        assert isinstance(Agent("parent").delegate(**contract), Agent)
    else:
        with pytest.raises(recurgent.UsageError):
            Agent("parent").delegate(**contract)
