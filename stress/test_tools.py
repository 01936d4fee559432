"""Every tool, given what its schema allows and what it does not."""

import json
import reprlib
import time
import traceback

import jsonschema

from recurgent.tools import ToolError, context
from recurgent.tools.groups import Catalog

from .furnishing import AnyAnswer, Home
from .harness import scaled
from .values import spoiled

# Solvers have limits of some seconds of their own.
CPU_SECONDS = 20


def arguments_for(tool, home):
    chance = home.chance
    arguments = home.sample(tool.input_schema)
    if home.worked[tool.name] and chance.random() < 0.6:
        arguments |= chance.choice(home.worked[tool.name])
    for _ in range(chance.choice([0, 1, 1])):
        arguments = spoiled(arguments, chance) or {}
    return arguments


def fault_of(tool, outcome):
    if not isinstance(outcome, ToolError):
        errors = jsonschema.Draft202012Validator(tool.output_schema).iter_errors(outcome)
        return next((f"{error.json_path}: {error.message[:100]}" for error in errors), None)
    if outcome.code == "INTERNAL_ERROR":
        frames = traceback.extract_tb(outcome.__cause__.__traceback__)
        last = [frame for frame in frames if "site-packages" not in frame.filename][-1]
        return f"{type(outcome.__cause__).__name__} at {last.filename}:{last.lineno}"
    try:
        json.dumps(outcome.to_dict(), ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, TypeError) as error:
        return f"{outcome.code} cannot be sent: {type(error).__name__}"
    return None


def test_every_call_gives_a_result_or_a_structured_error(services, chance, figure):
    home, catalog, faults, rounds = Home(chance), Catalog(), {}, scaled(100)
    with context.within(context.Context({"provider": AnyAnswer()}, catalog)):
        home.furnish()
        for tool in [*catalog.values()] * rounds:
            arguments, started = arguments_for(tool, home), time.process_time()
            outcome = home.call(tool.name, arguments)
            if tool.name == "search-trajectories":  # Every open session records these calls.
                home.end_sessions()
            is_slow = time.process_time() - started > CPU_SECONDS
            if fault := "It is slow" if is_slow else fault_of(tool, outcome):
                faults.setdefault(f"{tool.name}: {fault}", (str(outcome)[:200], arguments))
    idle = [name for name in catalog if not home.worked[name]]
    results = sum(map(len, home.worked.values()))
    figure(f"{len(catalog) * rounds:,} calls, {results:,} results; {len(idle)} tools gave none")
    shown = (
        f"{fault}\n    {why!a} {reprlib.repr(given)}" for fault, (why, given) in faults.items()
    )
    assert not faults, "\n".join(shown)
