import json
import re
import subprocess
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, JsonValue

from recurgent import Budget
from recurgent.reasoning.workflows import references
from recurgent.runtime.call import Cancelled, cancellation
from recurgent.testing import ScriptedProvider
from recurgent.tools import ToolError, call, context, tool
from recurgent.tools.groups import Catalog

SEEN = []
MEETING = threading.Barrier(2)
PROSE = {"target_claim": "It holds", "assumptions": ["a", "b"], "base_confidence": 0.5}


class Echoed(BaseModel):
    value: JsonValue


@tool("echo")
def echo(value: JsonValue = None, meet: bool = False) -> Echoed:
    """Give the value back. With `meet`, only once another call has come too."""
    context.progress(99, 100, "its own")
    if meet:
        MEETING.wait(20)
    SEEN.append(value)
    return Echoed(value=value)


def offer(chosen=None, report=None, **settings):
    context.current.set(context.Context(settings, Catalog(chosen, [echo]), report))


@pytest.fixture(autouse=True)
def offered(no_model):
    SEEN.clear()
    offer()
    yield
    context.current.set(None)


def say(id, value=None, **more):
    return {"id": id, "tool": "echo", "input": {"value": value}} | more


def broken(id, **more):
    return {"id": id, "tool": "get-causal-graph", "input": {"graph_id": "none"}} | more


def register(*steps, type="sequential", id="w"):
    workflow = {"id": id, "name": "W", "type": type, "steps": [*steps]}
    return call("register-workflow", {"workflow": workflow})


def execute(input=None, **more):
    return call("execute-workflow", {"workflow_id": "w", "input": input or {}} | more)


def statuses(reply):
    return {step["step_id"]: step["status"] for step in reply["result"]["steps"]}


def test_references_keep_their_type_and_work_in_text_lists_and_objects():
    template = {
        "whole": "$a.value",
        "deep": [{"n": "{{ kept.value.pots[1].size }}"}, "{{a.value.pots.0.size}}"],
        "text": "{{who}} made {{a.value.pots.*.size}}, last {{a.value.pots[-1]}} for $5",
        "price": "$5",
        "spread": [0, "{{...a.value.pots.*.size}}"],
        "each": {"$each": "{{a.value.pots}}", "$as": {"{{who}}": "{{item.size}}"}},
    }
    pots = {"pots": [{"size": 1}, {"size": 2}]}
    register(say("a", pots, store_as="kept"), say("b", template))
    reply = execute({"who": "we", "kept": "hidden by the result"})
    assert reply["result"]["final_result"]["value"] == {
        "whole": pots,
        "deep": [{"n": 2}, 1],
        "text": 'we made 1; 2, last {"size": 2} for $5',
        "price": "$5",
        "spread": [0, 1, 2],
        "each": [{"we": 1}, {"we": 2}],
    }
    assert reply["result"]["context"]["results"] == {"kept": {"value": pots}}


def test_what_a_reference_brings_in_is_never_expanded():
    register(say("a", "{{text}}"), say("b", ["$a.value", "> {{a.value}}"]))
    execute({"text": "{{secret}}", "secret": "told"})
    assert SEEN == ["{{secret}}", ["{{secret}}", "> {{secret}}"]]


@given(st.text("{}$.[]*ab0- ") | st.text())
def test_any_text_passes_through_whole(text):
    assert references.fill(text, {}) == text
    assert references.fill(["{{a}}", "<{{a}}>"], {"a": text, "b": 1}) == [text, f"<{text}>"]


def when(field, operator="eq", value=1):
    return {"condition": {"field": field, "operator": operator, "value": value}}


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (say("b", "{{report.valeu}}"), "finds no `valeu`. Did you mean `value`?"),
        (say("b", **when("report.valeu")), "finds no `valeu`. Did you mean `value`?"),
        (say("b", **when("report.value", "gt")), "is a str, which `gt` cannot compare"),
        (say("b", transform={"type": "map", "config": {"valeu": "v"}}), "mean `value`?"),
        (say("b", transform={"type": "filter", "config": {"fields": ["valeu"]}}), "mean `value`?"),
    ],
)
def test_a_misspelt_field_fails_its_step_and_names_the_nearest(step, said):
    register(say("report", "text"), step)
    reply = execute()
    assert (reply["status"], said in reply["error"]) == ("failed", True)


@pytest.mark.parametrize(
    ("step", "said"),
    [
        (say("b", "See {{reprot}}"), "Did you mean `report`?"),
        (say("b", "$reprot.value"), "Did you mean `report`?"),
        (say("b", {"{{topci}}": 1}), "Did you mean `topic`?"),
        (say("b", **when("reprot.value")), "Did you mean `report`?"),
        (say("b", **when("topic", value="{{reprot}}")), "Did you mean `report`?"),
        (say("b", "{{later}}"), "finds no `later`"),
    ],
)
def test_a_misspelt_name_is_refused_before_any_step_runs(step, said):
    register(say("report", 1), step, say("later"))
    with pytest.raises(ToolError, match=re.escape(said)):
        execute({"topic": "t"})
    assert SEEN == []


def test_with_declared_inputs_a_misspelt_name_is_refused_at_registration():
    workflow = {"id": "w", "name": "W", "type": "parallel", "steps": [say("a")]}
    workflow |= {"input_schema": {"topic": {}}, "output": {"about": "{{topci}}"}}
    with pytest.raises(ToolError, match="Did you mean `topic`"):
        call("register-workflow", {"workflow": workflow})


KILLED = """
import os, sys
from pydantic import BaseModel
from recurgent.tools import call, context, tool
from recurgent.tools.groups import Catalog

class Echoed(BaseModel):
    value: int

@tool("echo")
def echo(value: int) -> Echoed:
    print(value, flush=True)
    return Echoed(value=value) if value < 3 else os._exit(9)

context.current.set(context.Context({}, Catalog(None, [echo])))
start = {"workflow_id": "w", "step_by_step": sys.argv[1] == "paused"}
call("execute-workflow", {"run_id": call("execute-workflow", start)["run_id"]})
"""


@pytest.mark.parametrize("first", ["paused", "unpaused"])
def test_a_killed_run_goes_on_from_the_step_that_it_was_taking(first):
    register(say("a", 1), say("b", 2), say("c", 3), say("d", "{{b}}"))
    killed = subprocess.run([sys.executable, "-c", KILLED, first], capture_output=True, text=True)
    assert (killed.returncode, killed.stdout.split()) == (9, ["1", "2", "3"])
    [run] = call("list-workflows")["unfinished_runs"]
    assert run["steps_left"] == ["c", "d"]
    assert call("execute-workflow", {"run_id": run["run_id"]})["status"] == "success"
    assert SEEN == [3, {"value": 2}]
    assert call("list-workflows")["unfinished_runs"] == []


def test_a_killed_workflow_within_a_workflow_goes_on_from_its_own_step():
    register(say("a", 1), say("b", 2), say("c", 3), id="inner")
    register({"id": "in", "tool": "execute-workflow", "input": {"workflow_id": "inner"}})
    killed = subprocess.run([sys.executable, "-c", KILLED, ""], capture_output=True, text=True)
    assert (killed.returncode, killed.stdout.split()) == (9, ["1", "2", "3"])
    runs = {run["workflow_id"]: run["run_id"] for run in call("list-workflows")["unfinished_runs"]}
    assert call("execute-workflow", {"run_id": runs["w"]})["status"] == "success"
    assert SEEN == [3]
    assert call("list-workflows")["unfinished_runs"] == []


def test_a_cancelled_run_takes_its_always_steps_and_can_be_resumed():
    cancelled = threading.Event()
    offer(report=lambda done, total, step: step == "b" and cancelled.set())
    register(say("a", 1), say("b", 2), say("tidy", "{{run.status}}", always=True), say("d", 4))
    token = cancellation.set(cancelled)
    with pytest.raises(Cancelled):
        execute()
    cancellation.reset(token)
    assert SEEN == [1, "failed"]
    offer()
    [run] = call("list-workflows")["unfinished_runs"]
    call("execute-workflow", {"run_id": run["run_id"]})
    assert SEEN == [1, "failed", 2, 4]


def test_references_cannot_multiply_without_end():
    inner = {"$each": "{{xs}}", "$as": "{{xs}}"}
    register(say("a", {"$each": "{{xs}}", "$as": inner}))
    assert "10,000,000 characters" in execute({"xs": ["x" * 100] * 100})["error"]


def test_parallel_steps_run_together_but_after_what_they_depend_on_or_read():
    meet = {"tool": "echo", "input": {"value": "met", "meet": True}}
    last, reader = say("z", "last", depends_on=["r"]), say("r", "{{a.value}} {{b.value}}")
    register(last, reader, {"id": "a"} | meet, {"id": "b"} | meet, type="parallel")
    assert execute()["status"] == "success"
    assert SEEN == ["met", "met", "met met", "last"]


@pytest.mark.parametrize(
    ("field", "operator", "value", "runs"),
    [
        ("a.value.n", "gt", 1, True),
        ("a.value.n", "lt", "{{least}}", False),
        ("a.value.n", "eq", 2, True),
        ("a.value.s", "contains", "il", True),
        ("a.value.s", "not_contains", "il", False),
        ("a.value.none", "gt", 1, False),
    ],
)
def test_a_false_condition_skips_its_step(field, operator, value, runs):
    condition = {"field": field, "operator": operator, "value": value}
    first = say("a", {"n": 2, "s": "kiln", "none": None})
    register(say("b", 1, condition=condition), first, say("c", "$b.value"), type="conditional")
    assert statuses(execute({"least": 2}))["b"] == ("success" if runs else "skipped")
    assert SEEN[-1] == (1 if runs else None)


def test_conditional_steps_keep_their_order_where_they_can():
    register(say("a", 1), say("b", 2, depends_on=["a"]), say("c", 3), type="conditional")
    execute({})
    assert SEEN == [1, 2, 3]


@pytest.mark.parametrize(
    ("type", "config", "result"),
    [
        ("extract_field", {"field": "value.0"}, 7),
        ("map", {"value": "v"}, {"v": [7]}),
        ("filter", {"fields": ["value"]}, {"value": [7]}),
    ],
)
def test_a_transform_reshapes_the_result(type, config, result):
    register(say("a", [7], transform={"type": type, "config": config}))
    assert execute()["result"]["step_results"] == {"a": result}


@pytest.mark.parametrize(
    ("steps", "type", "said"),
    [
        ([say("a", depends_on=["b"]), say("b", depends_on=["a"])], "parallel", "cycle"),
        ([say("a", "{{b}}"), say("b", "{{a}}")], "conditional", "cycle"),
        ([say("a", depends_on=["a"])], "conditional", "cycle"),
        ([say("a", depends_on=["b"]), say("b")], "sequential", "list order"),
        ([say("a", depends_on=["c"])], "parallel", "no step's id"),
        ([say("a"), say("a")], "sequential", "2 steps have the id"),
        ([{"id": "a", "tool": "ecko"}], "sequential", "No tool on offer"),
        ([say("a", transform={"type": "filter", "config": {}})], "sequential", "fields"),
        ([say("a", json.loads("[" * 40 + "]" * 40))], "sequential", "nested"),
        ([say(str(n)) for n in range(51)], "sequential", "at most 50"),
    ],
)
def test_a_workflow_that_cannot_run_is_not_registered(steps, type, said):
    with pytest.raises(ToolError, match=said):
        register(*steps, type=type)
    assert call("list-workflows")["count"] == 3


def test_a_registered_workflow_is_listed_and_replaceable_but_a_built_in_is_not():
    register(say("a", 1))
    assert "Replaced" in register(say("a", 2))["message"]
    *built_in, mine = call("list-workflows")["workflows"]
    assert mine["steps"] == [say("a", 2)]
    with pytest.raises(ToolError, match="built in"):
        register(say("a"), id=built_in[0]["id"])
    for each in built_in:
        assert call("register-workflow", {"workflow": each | {"id": "copy"}})["success"]
    with pytest.raises(ToolError) as raised:
        execute(workflow_id="nothing")
    assert raised.value.code == "WORKFLOW_NOT_FOUND"


def test_a_failed_step_keeps_the_results_so_far_and_only_always_steps_follow(log_lines):
    register(say("a", 1), broken("b"), say("c"), say("d", "{{run.status}}", always=True))
    reply = execute()
    assert statuses(reply) == {"a": "success", "b": "failed", "c": "pending", "d": "success"}
    assert reply["result"]["step_results"] == {"a": {"value": 1}, "d": {"value": "failed"}}
    assert reply["result"]["steps"][1]["error"]["code"] == "GRAPH_NOT_FOUND"
    assert (reply["status"], log_lines()[-1]["outcome_status"]) == ("failed", "error")


def test_a_failed_optional_step_leaves_a_partial_run():
    register(broken("a", optional=True), say("b", "<{{a.graph.id}}>"))
    assert (execute()["status"], SEEN) == ("partial", ["<>"])


def test_a_run_is_one_call_tree_under_one_budget(log_lines):
    provider = ScriptedProvider({"survival": '{"percent": 40}'})
    offer(provider=provider, budget=Budget(model_calls=3))
    ask = {"tool": "sensitivity-analysis", "input": PROSE, "optional": True}
    register({"id": "a"} | ask, {"id": "b"} | ask, say("c"))
    reply = execute()
    assert statuses(reply) == {"a": "success", "b": "failed", "c": "pending"}
    assert len(provider.requests) == 3
    *children, root = log_lines()
    assert {line["trace_id"] for line in children} == {reply["trace_id"]}
    steps = [line["method"] for line in children if line["parent_call_id"] == root["call_id"]]
    assert steps == ["sensitivity-analysis"] * 2


def test_a_narrowed_server_stays_narrow():
    register(say("a"), broken("b"))
    register(say("a"), broken("b", optional=True), id="lenient")
    offer(["workflows"])
    with pytest.raises(ToolError, match="No tool on offer is named `get-causal-graph`"):
        execute()
    assert not SEEN
    assert execute(workflow_id="lenient")["result"]["steps"][1]["error"]["code"] == "TOOL_NOT_FOUND"


def test_a_workflow_that_calls_itself_ends_at_the_depth_limit():
    register(say("a"), {"id": "b", "tool": "execute-workflow", "input": {"workflow_id": "w"}})
    reply = execute()
    assert reply["status"] == "failed" and "nested 3 deep" in reply["error"]
    assert len(SEEN) == 3


def test_a_dry_run_shows_the_inputs_and_calls_nothing():
    register(say("a", "{{x}}"), say("b", "{{a.value}}"))
    reply = execute({"x": 1}, dry_run=True)
    assert (reply["status"], SEEN) == ("dry_run", [])
    shown = [(step["status"], step["input"]["value"]) for step in reply["result"]["steps"]]
    assert shown == [("pending", 1), ("pending", "{{a.value}}")]


def test_a_paused_run_goes_on_in_another_process_and_takes_no_step_twice():
    shown = {"tool": "format-response", "input": {"response": "{{a.value}}"}}
    register(say("a", "{{x}}", optional=True), {"id": "b"} | shown, {"id": "c"} | shown)
    run_id = execute({"x": "fired"}, step_by_step=True)["run_id"]
    again = json.dumps({"run_id": run_id, "step_by_step": True})
    command = [sys.executable, "-m", "recurgent", "tool", "execute-workflow", again]
    reply = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert reply["status"] == "paused"
    assert statuses(reply) == {"a": "success", "b": "success", "c": "pending"}
    with pytest.raises(ToolError, match="another input"):
        execute({"x": "raw"}, run_id=run_id)
    assert execute(run_id=run_id)["result"]["final_result"]["formatted"] == "fired"
    assert SEEN == ["fired"]
    with pytest.raises(ToolError) as raised:
        execute(run_id=run_id)
    assert raised.value.code == "RUN_NOT_FOUND"


def test_a_run_cannot_be_resumed_while_it_takes_a_step():
    register(say("a"), {"id": "b", "tool": "execute-workflow", "input": {"run_id": "{{run.id}}"}})
    reply = execute(run_id=execute(step_by_step=True)["run_id"])
    assert reply["result"]["steps"][1]["error"]["code"] == "WORKFLOW_ALREADY_RUNNING"


def test_progress_counts_steps_and_a_cancelled_run_stops():
    reports, cancelled = [], threading.Event()
    register(say("a"), say("b"))
    offer(report=lambda *report: reports.append(report))
    execute()
    assert reports == [(0, 2, "a"), (1, 2, "b"), (2, 2, "done")]
    offer(report=lambda done, *_: done and cancelled.set())
    token = cancellation.set(cancelled)
    with pytest.raises(Cancelled):
        execute()
    cancellation.reset(token)
    assert len(SEEN) == 3


def test_the_ten_patterns_name_tools_that_exist():
    reply = call("list-integration-patterns")
    named = {s.partition(": ")[0] for p in reply["patterns"] for s in p["steps"] if ": " in s}
    assert reply["count"] == 10
    assert named and named <= {*Catalog()}
