import base64
import gzip
import json
from pathlib import Path

import hypothesis
import pytest
from hypothesis import strategies as st
from typer.testing import CliRunner

from portable import has_mode
from recurgent.cli.app import app
from recurgent.reasoning.records import database, put_record
from recurgent.reasoning.thoughts import document
from recurgent.tools import ToolError, call

TIME = "2025-03-01T10:00:00.123456789-05:00"
THOUGHT = {"id": "thought-17-1", "content": "Gas is clean", "mode": "tree", "confidence": 0.9}
# As a Go program writes it: nulls, empty ids, and a branch's contents inside it.
FOREIGN = {
    "version": "1.0",
    "session_id": "old",
    "duration": 0,
    "thoughts": [
        THOUGHT | {"branch_id": "branch-1", "timestamp": TIME, "key_points": None},
        THOUGHT | {"id": "thought-17-2", "content": "Alone", "branch_id": "", "parent_id": ""},
    ],
    "branches": [
        {
            "id": "branch-1",
            "parent_branch_id": "",
            "state": "active",
            "thoughts": [THOUGHT],
            "insights": [{"id": "insight-1", "content": "Clean", "parent_insights": None}],
            "cross_refs": None,
        }
    ],
    "insights": None,
    "checkpoints": [
        {"id": "cp-1", "name": "one", "thought_ids": ["thought-17-1"], "branch_ids": ["branch-1"]}
    ],
    "beliefs": [{"id": "belief-1", "statement": "Rain", "probability": 0.4, "prior_prob": 0.3}],
    "decisions": [
        {
            "id": "decision-1",
            "question": "Which?",
            "options": [{"name": "gas", "scores": {"cost": 0.5}, "total_score": 0.5}],
            "criteria": [{"name": "cost", "weight": 1, "maximize": True}],
            "selected_option": "gas",
        }
    ],
    "causal_graphs": [
        {
            "id": "causal-graph-1",
            "nodes": [{"id": "n1", "name": "heat"}, {"id": "n2", "name": "cracks"}],
            "edges": [{"from": "n1", "to": "n2", "type": "positive", "strength": 0.8}],
        }
    ],
}


@pytest.fixture
def move_to(monkeypatch, tmp_path):
    return lambda name: monkeypatch.setenv("SQLITE_PATH", str(tmp_path / f"{name}.db"))


def believe(statement):
    arguments = {"operation": "create", "statement": statement}
    return call("probabilistic-reasoning", arguments)["belief"]["id"]


def belief(id):
    return call("probabilistic-reasoning", {"operation": "get", "belief_id": id})["belief"]


def fill(word="kiln"):
    first = call("think", {"content": f"The {word} 温度", "branch_id": "a", "key_points": ["a"]})
    link = {"to_branch": "a", "type": "alternative"}
    child = {"content": "a", "branch_id": "b", "parent_id": first["thought_id"]}
    call("think", child | {"cross_refs": [link]})
    call("think", {"content": "P & ~P", "require_validation": True})
    call("create-checkpoint", {"branch_id": "a", "name": "a"})
    call("focus-branch", {"branch_id": "b"})
    believe(f"The {word} is hot")
    call("build-causal-graph", {"description": word, "observations": ["heat causes cracks"]})
    choice = {"options": [{"id": "x", "scores": {"cost": 1}}], "criteria": [{"id": "cost"}]}
    call("make-decision", {"question": word, **choice})
    call("record-prediction", {"thought_id": "friday", "confidence": len(word) / 10, "mode": "m"})
    put_record("later kind", "mine", json.dumps({"id": "mine", "word": word}, separators=",:"))


def export(**arguments):
    return call("export-session", arguments)["export_data"]


def load(data, strategy="merge", **arguments):
    text = data if isinstance(data, str) else json.dumps(data)
    return call("import-session", {"export_data": text, "merge_strategy": strategy, **arguments})


def everything():
    """Read from the tables, so that one which exports leave out is noticed."""
    sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'thought_text%'"
    tables = {name for [name] in database().query(sql)} - {"branches"}
    rows = {name: sorted(map(tuple, database().query(f"SELECT * FROM {name}"))) for name in tables}
    return rows | call("list-branches") | {"found": call("search", {"query": "kiln"})["thoughts"]}


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("strategy", ["merge", "replace"])
def test_export_then_import_gives_back_everything(move_to, compress, strategy):
    fill()
    before, data = everything(), export(compress=compress)
    assert all(before.values())
    move_to("empty")
    reply = load(data, strategy)
    assert (reply["imported_thoughts"], reply["conflicts_resolved"]) == (3, 0)
    assert everything() == before
    assert load(data, strategy)["renamed"] == {}
    assert everything() == before


def test_replace_leaves_nothing_of_what_was_there(move_to):
    fill()
    before, data = everything(), export()
    move_to("other")
    fill("oven")
    call("think", {"content": "oven", "branch_id": "extra"})
    load(data, "replace")
    assert everything() == before
    assert not call("search", {"query": "oven"})["thoughts"]


def test_a_merge_destroys_no_other_record_of_the_same_id_and_can_be_repeated(move_to):
    fill("furnace")
    put_record("note", "note-1", '{"belief_id": "belief-1", "content": "belief-1"}')
    data = export()
    move_to("other")
    fill("oven")
    for _ in range(2):
        renamed = load(data)["renamed"]
        assert renamed == {
            "belief-1": "belief-2",
            "decision-1": "decision-2",
            "causal-graph-1": "causal-graph-2",
            "friday": "friday-2",
            "mine": "mine-2",
        }
        assert call("get-metrics")["total_thoughts"] == 6
    assert belief("belief-1")["statement"] == "The oven is hot"
    assert (belief("belief-2")["id"], believe("next")) == ("belief-2", "belief-3")
    bodies = {record["id"]: record["body"] for record in json.loads(export())["records"]}
    assert bodies["note-1"] == {"belief_id": "belief-2", "content": "belief-1"}
    assert bodies["mine-2"] == {"id": "mine-2", "word": "furnace"}


def test_a_merge_updates_what_is_the_same_record(move_to):
    id, data = believe("Rain"), export()
    move_to("other")
    load(data)
    evidence = {"evidence_id": "cloud", "likelihood": 0.9, "evidence_prob": 0.6}
    call("probabilistic-reasoning", {"operation": "update", "belief_id": id, **evidence})
    updated = export()
    move_to("third")
    load(data)
    assert load(updated)["conflicts_resolved"] == 1
    assert belief(id)["probability"] == pytest.approx(0.75)


def test_records_that_other_tools_keep_are_checked_and_found_again(move_to):
    call("got-initialize", {"graph_id": "plan", "initial_thought": "Fire it slowly"})
    call("start-reasoning-session", {"session_id": "s", "description": "Crazing"})
    call("complete-reasoning-session", {"session_id": "s", "status": "success"})
    data = json.loads(export())
    move_to("other")
    load(data)
    assert load(data)["renamed"] == {}
    assert load(data, "append")["renamed"] == {"plan": "plan-2", "trajectory-1": "trajectory-2"}
    assert call("got-get-state", {"graph_id": "plan-2"})["graph_id"] == "plan-2"
    assert call("search-trajectories")["count"] == 2
    data["records"][0]["body"] = {}
    assert load(data, validate_only=True)["status"] == "validation_failed"


def test_append_makes_copies_that_refer_to_each_other():
    fill()
    load(export(), "append")
    _, child, parent, *originals = call("history")["thoughts"]
    assert len(originals) == 3
    assert (child["parent_id"], child["content"], parent["key_points"]) == (
        parent["id"],
        "a",
        ["a"],
    )
    [link] = call("branch-history", {"branch_id": child["branch_id"]})["CrossRefs"]
    assert link["to_branch"] == parent["branch_id"] != "a"
    [saved] = call("list-checkpoints", {"branch_id": parent["branch_id"]})["checkpoints"]
    assert call("restore-checkpoint", {"checkpoint_id": saved["id"]})["undo_checkpoint_id"] is None
    assert call("get-calibration-report")["report"]["total_outcomes"] == 2
    assert set(call("get-metrics")["records_by_kind"].values()) == {2}


def test_kinds_can_be_left_out():
    fill()
    data = json.loads(export(include_decisions=False))
    assert [len(data[name]) for name in ("decisions", "causal_graphs", "beliefs")] == [0, 1, 1]


def test_the_document_of_the_go_server_is_read():
    assert load(FOREIGN)["imported_thoughts"] == 2
    branch = call("branch-history", {"branch_id": "branch-1"})
    assert (branch["Priority"], branch["Thoughts"][0]["timestamp"]) == (1, TIME)
    assert call("restore-checkpoint", {"checkpoint_id": "cp-1"})["insight_count"] == 1
    assert belief("belief-1")["probability"] == 0.4
    change = {"graph_id": "causal-graph-1", "variable_id": "heat", "intervention_type": "increase"}
    [effect] = call("simulate-intervention", change)["intervention"]["predicted_effects"]
    assert (effect["variable"], effect["effect"]) == ("cracks", "increase")


def test_times_can_be_renewed():
    load(FOREIGN, preserve_timestamps=False)
    assert TIME not in export()


def packed(data):
    return base64.encodebytes(gzip.compress(data)).decode()


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + json.dumps(FOREIGN, indent=1).replace("\n", "\r\n"),
        packed(json.dumps(FOREIGN).encode("utf-16")),
    ],
    ids=["saved on Windows", "wrapped base64"],
)
def test_an_export_is_read_as_people_save_it(text):
    assert load(text)["imported_thoughts"] == 2


@pytest.mark.parametrize(
    ("data", "code", "words"),
    [
        ('{"version": "1.0"', "INVALID_JSON", "JSON"),
        (packed(b"{}" * 99)[:20], "INVALID_JSON", "JSON"),
        ("[" * 5000, "INVALID_JSON", "JSON"),
        (FOREIGN | {"version": "2.0"}, "INVALID_VERSION", "2.0"),
        (FOREIGN | {"session_id": ""}, "INVALID_FORMAT", "session_id"),
        (FOREIGN | {"thoughts": [THOUGHT | {"confidence": 7}]}, "INVALID_FORMAT", "confidence"),
        (FOREIGN | {"thoughts": [THOUGHT, THOUGHT]}, "INVALID_FORMAT", "twice"),
        (FOREIGN | {"beliefs": [{"id": "belief-1"}]}, "INVALID_FORMAT", "statement"),
    ],
    ids=range(8),
)
def test_a_bad_export_changes_nothing(data, code, words):
    fill()
    before = everything()
    with pytest.raises(ToolError, match=words) as caught:
        load(data, "replace")
    checked = load(data, validate_only=True)
    assert (caught.value.code, checked["status"]) == (code, "validation_failed")
    assert words in checked["validation_errors"][0]
    assert everything() == before


def test_a_rehearsal_or_a_failure_midway_changes_nothing(monkeypatch):
    fill()
    before = everything()
    assert load(FOREIGN, validate_only=True)["renamed"]["belief-1"] == "belief-2"
    monkeypatch.setattr("recurgent.reasoning.thoughts.importing.put_record", None)
    with pytest.raises(ToolError):
        load(FOREIGN, "replace")
    assert everything() == before


def test_the_size_limit_holds_after_unpacking_and_for_exports(monkeypatch):
    fill()
    monkeypatch.setattr(document, "BYTES_LIMIT", 1000)
    with pytest.raises(ToolError, match="The export is over"):
        load(packed(b" " * 100_000))
    with pytest.raises(ToolError, match="The store is over"):
        export()


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("id"), inner),
    max_leaves=3,
)


@hypothesis.settings(max_examples=200)
@hypothesis.given(st.data())
def test_a_damaged_export_is_taken_or_refused_and_never_crashes(data):
    damaged = holder = json.loads(json.dumps(FOREIGN))
    while True:
        key = data.draw(st.sampled_from([*holder] if type(holder) is dict else range(len(holder))))
        if not isinstance(holder[key], dict | list) or data.draw(st.integers(0, 4)) == 4:
            break
        holder = holder[key]
    holder[key] = data.draw(JSON)
    reply = load(damaged, data.draw(st.sampled_from(["merge", "append"])), validate_only=True)
    assert (reply["status"] == "success") != bool(reply["validation_errors"])


def update(id, evidence="cloud"):
    numbers = {"evidence_id": evidence, "likelihood": 0.9, "likelihood_if_false": 0.1}
    call("probabilistic-reasoning", {"operation": "update", "belief_id": id, **numbers})


@pytest.mark.parametrize("has_times", [True, False])
def test_merging_an_older_export_undoes_nothing(has_times):
    made = {"operation": "create", "statement": "Rain", "prior_prob": 0.3}
    id = call("probabilistic-reasoning", made)["belief"]["id"]
    call("got-initialize", {"graph_id": "g", "initial_thought": "Root"})
    first = call("think", {"content": "One", "branch_id": "a"})["thought_id"]
    saved = call("create-checkpoint", {"branch_id": "a", "name": "one"})["checkpoint_id"]
    call("think", {"content": "Two", "branch_id": "a"})
    outcome = {"thought_id": first, "actual_confidence": 1, "source": "validation"}
    call("record-outcome", outcome | {"was_correct": True})
    older = export() if has_times else export().replace('"changed_at"', '"unknown"')

    update(id)
    call("got-finalize", {"graph_id": "g", "terminal_ids": ["vertex-1"]})
    call("restore-checkpoint", {"checkpoint_id": saved})
    call("record-outcome", outcome | {"was_correct": False})
    before = everything()
    load(older)
    assert belief(id)["probability"] == pytest.approx(0.794, abs=1e-3)
    assert everything() == before


def test_a_belief_that_two_machines_updated_loses_no_evidence(move_to):
    id, start = believe("Rain"), export()
    move_to("other")
    load(start)
    update(id, "wind")
    theirs = export()
    update(id, "gauge")
    later = export()
    move_to("third")
    load(start)
    update(id, "cloud")
    for data, evidence in [(theirs, ["wind"]), (later, ["wind", "gauge"])] * 2:
        assert load(data)["renamed"] == {id: "belief-2"}
        assert belief(id)["evidence"] == ["cloud"]
        assert belief("belief-2")["evidence"][: len(evidence)] == evidence
    assert call("get-metrics")["records_by_kind"] == {"belief": 2}


def test_a_later_belief_with_less_evidence_replaces_nothing(move_to):
    id, start = believe("Rain"), export()
    update(id, "cloud")
    update(id, "wind")
    fuller = export()
    move_to("other")
    load(start)
    update(id, "cloud")
    load(fuller)
    assert belief(id)["evidence"] == ["cloud", "wind"]


def test_replace_spares_the_kinds_that_the_export_lacks_and_keeps_a_backup():
    fill()
    data = export(include_decisions=False)
    update("belief-1")
    later = believe("Later")
    assert load(data, "replace", validate_only=True)["backup"] is None
    backup = Path(load(data, "replace")["backup"])
    kinds = call("get-metrics")["records_by_kind"]
    assert (kinds["decision"], kinds["belief"], belief("belief-1")["probability"]) == (1, 1, 0.5)
    assert has_mode(backup, 0o600)
    load(backup.read_text())
    assert (belief(later)["statement"], belief("belief-1")["evidence"]) == ("Later", ["cloud"])
    load({"version": "1.0", "session_id": "empty"}, "replace")
    assert call("get-metrics")["total_thoughts"] == 3


@pytest.mark.parametrize("form", ["reply", "document", "reply as the data", "document as the data"])
def test_what_the_command_exports_it_imports(move_to, form):
    fill()
    before, reply = everything(), CliRunner().invoke(app, ["tool", "export-session"]).stdout
    bare = json.loads(reply)["export_data"]
    given = {
        "reply": reply,
        "document": bare,
        "reply as the data": json.dumps({"export_data": reply}),
        "document as the data": f'{{"export_data": {bare}}}',
    }
    move_to("empty")
    result = CliRunner().invoke(app, ["tool", "import-session", "-"], input=given[form])
    assert (result.exit_code, everything()) == (0, before)


def test_a_null_confidence_stays_null_and_is_left_out_of_the_means():
    unrated = THOUGHT | {"id": "other", "confidence": None}
    thoughts = [each | {"branch_id": "b"} for each in (THOUGHT, unrated)]
    load({"version": "1.0", "session_id": "s", "thoughts": thoughts})
    assert [each["confidence"] for each in json.loads(export())["thoughts"]] == [0.9, None]
    assert call("get-metrics")["average_confidence"] == 0.9
    assert call("list-branches")["branches"][0]["confidence"] == 0.9


def test_an_export_with_many_checkpoints_grows_with_the_thoughts(move_to):
    def size_with(count):
        move_to(count)
        for n in range(1, count + 1):
            call("think", {"content": "A step", "branch_id": "b"})
            if n % 5 == 0:
                call("create-checkpoint", {"branch_id": "b", "name": "c"})
        return len(export())

    assert size_with(30) * 10 > size_with(300)
    data = export()
    move_to("copy")
    load(data, "append")
    middle = call("list-checkpoints")["checkpoints"][30]["id"]
    assert call("restore-checkpoint", {"checkpoint_id": middle})["thought_count"] == 150
    cut = json.loads(data) | {"checkpoints": json.loads(data)["checkpoints"][1:]}
    with pytest.raises(ToolError, match="not among the checkpoints before it"):
        load(cut)
