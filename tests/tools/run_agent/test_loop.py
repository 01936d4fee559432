"""The loop, on scripted replies: through each real SDK, and through a custom provider."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from fake_services import Fail, FakeModels, Say
from recurgent import Budget, tools
from recurgent.runtime.call import Cancelled, cancellation
from recurgent.testing import ScriptedProvider
from recurgent.tools import ToolError, context

KEY = "opaque-credential-0123456789"
MULTIPLY = ("compute", {"code": "6 * 7"})


@pytest.fixture
def server(monkeypatch):
    with FakeModels() as fake:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", fake.url)
        monkeypatch.setenv("OPENAI_BASE_URL", fake.url)
        yield fake


@pytest.fixture
def run_on(server):
    def on(api, *replies, settings=(), **arguments):
        server.script(*replies)
        route = {
            "messages": {"model": "claude-sonnet-5-5"},
            "responses": {"model": "gpt-6.1-sol"},
            "completions": {"model": "served", "base_url": server.url},
        }[api]
        return run({"api_key": KEY, **route, **dict(settings)}, **arguments)

    return on


@pytest.fixture(params=["messages", "responses", "completions"])
def api(request):
    return request.param


def run(settings, **arguments):
    with contextlib.ExitStack() as stack:
        stack.callback(context.current.reset, context.current.set(context.Context(settings)))
        return tools.call("run-agent", {"task": "Multiply.", **arguments})


def calls_of(report):
    return [call for step in report["trace"]["iterations"] for call in step["tool_calls"]]


def turns(request):
    return request.body.get("input") or request.body["messages"]


def offered(request):
    return [tool.get("function", tool)["name"] for tool in request.body["tools"]]


def test_tools_are_called_natively_in_a_conversation_that_only_grows(api, run_on, server):
    first = Say("Let me see.", thinking="private", calls=[MULTIPLY, ("list-programs", {})])
    report = run_on(api, first, Say(calls=[MULTIPLY]), "It is 42.", temperature=0.3)
    assert (report["status"], report["final_answer"]) == ("completed", "It is 42.")
    assert report["tools_used"] == ["compute", "list-programs"]
    assert (report["iterations"], report["total_tool_calls"]) == (3, 3)
    assert report["trace"]["total_tokens"] == 360
    assert report["trace"]["iterations"][0]["thought"] == "Let me see."
    one, two, three = server.requests
    for earlier, later in [(one, two), (two, three)]:
        assert turns(later)[: len(turns(earlier))] == turns(earlier)
        assert (later.system, later.body["tools"]) == (earlier.system, earlier.body["tools"])
    sent = json.dumps(turns(two))
    assert "private" in sent and sent.count("call_0") == 2 and '{\\"result\\": 42}' in sent
    assert "tool_choice" not in one.body
    assert ("temperature" in one.body) == (api == "completions")


def test_a_run_is_one_trace(run_on, log_lines):
    handing_over = Say(calls=[("delegate", {"role": "clerk", "task": "Multiply 6 by 7."})])
    report = run_on("messages", handing_over, Say(calls=[MULTIPLY]), "42", "The clerk says 42.")
    assert calls_of(report)[0]["output"] == {"answer": "42"}
    lines = log_lines()
    assert [(line["role"], line["method"], line["depth"]) for line in lines] == [
        ("clerk", "compute", 3),
        ("clerk", "run-agent", 2),
        ("task runner", "delegate", 1),
        ("task runner", "run-agent", 0),
    ]
    assert {line["trace_id"] for line in lines} == {report["trace"]["trace_id"]}


def test_one_budget_covers_children_too(run_on, server):
    handing_over = Say(calls=[("delegate", {"role": "clerk", "task": "Go on."})])
    settings = {"budget": Budget(model_calls=3)}
    replies = handing_over, Say(calls=[MULTIPLY])
    report = run_on("messages", *replies, settings=settings)
    assert (report["status"], report["error"]["code"]) == ("error", "QUOTA_EXCEEDED")
    assert len(server.requests) == 3
    assert "delegate" not in offered(server.requests[1])


def test_a_run_starts_with_a_few_tools_in_a_small_request(api, run_on, server, tmp_path):
    for number in range(500):
        (tmp_path / "cwd" / f"a rather long name for the file {number}.csv").touch()
    for task in ("Multiply.", "Evaluate hypotheses, make a decision and search the notes."):
        run_on(api, "Done.", task=task, settings={"read": ["."]})
        assert 8 <= len(offered(server.requests[-1])) <= 11
        assert len(json.dumps(server.requests[-1].body)) < 12_000


def test_it_finds_the_other_safe_tools_and_no_others(run_on, server):
    proof = {"premises": ["P"], "conclusion": "P"}
    calls = [
        ("find-tools", {"query": "does a conclusion follow in logic"}),
        ("use-tool", {"name": "prove", "input": proof}),
        ("use-tool", {"name": "create-agent", "input": {"role": "spy"}}),
        ("find-tools", {"query": "xyzzy"}),
    ]
    report = run_on("responses", Say(calls=calls), "Done.")
    found, proved, refused, nothing = calls_of(report)
    assert "prove" not in offered(server.requests[1]) and "prove" in report["tools_used"]
    assert "premises" in found["output"]["tools"][0]["schema"]["properties"]
    assert (proved["error"], refused["error"]["code"]) == (None, "TOOL_NOT_FOUND")
    safe = {tool["name"] for tool in tools.call("list-agent-tools")["tools"] if tool["is_safe"]}
    assert {*nothing["output"]["all_names"]} ^ safe == {"read-file", "write_note", "find-tools"}


def test_named_tools_take_the_place_of_the_safe_ones(run_on, server):
    report = run_on("responses", Say(calls=[MULTIPLY]), "No.", allowed_tools=["create-agent"])
    assert offered(server.requests[0]) == ["create-agent"]
    assert calls_of(report)[0]["error"]["code"] == "TOOL_NOT_FOUND"
    with pytest.raises(ToolError, match="run-agent"):
        run_on("responses", allowed_tools=["run-agent"])


@pytest.fixture
def notes(tmp_path, monkeypatch):
    monkeypatch.setenv("RECURGENT_NOTES", str(tmp_path / "notes"))
    tools.call("write_note", {"title": "Refund policy", "content": "Refund within 30 days."})
    return tmp_path / "notes"


@pytest.fixture
def data(tmp_path):
    (folder := tmp_path / "cwd" / "data").mkdir()
    (folder / "orders.csv").write_bytes("order;days\nCafé;45\n".encode("utf-16"))
    return folder


def test_it_applies_a_note_to_granted_files_and_writes_the_decision_down(
    run_on, server, notes, data
):
    steps = [
        ("compute", {"code": "open('../elsewhere.csv').read()"}),
        ("read_note", {"identifier": "Refund policy"}),
        ("read-file", {"path": "data/orders.csv"}),
        ("write_note", {"title": "Decision", "content": "No refund.", "directory": "refunds"}),
    ]
    replies = [*(Say(calls=[step]) for step in steps), "No refund."]
    report = run_on("messages", *replies, settings={"read": ["data"]})
    assert '["data/", "data/orders.csv"]' in server.requests[0].system
    assert (report["status"], calls_of(report)[0]["error"]["code"]) == ("completed", "DENIED")
    assert calls_of(report)[2]["output"] == {"text": "order;days\nCafé;45\n"}
    assert report["notes"] == ["run-agent/refunds/Decision.md"]
    assert "No refund." in (notes / report["notes"][0]).read_text()


def test_it_can_neither_replace_nor_delete_a_note(run_on, notes):
    policy, before = {"title": "Refund policy"}, (notes / "Refund policy.md").read_text()
    calls = [
        ("write_note", {"title": "../Plan", "content": "first", "directory": "../"}),
        ("write_note", {"title": "../Plan", "content": "second", "directory": "run-agent"}),
        ("write_note", policy | {"content": "third"}),
        ("write_note", policy | {"content": "fourth", "overwrite": True}),
        ("write_note", {"title": "Twin", "content": "---\npermalink: refund-policy\n---\nfifth"}),
        ("edit_note", {"identifier": "Refund policy", "operation": "append", "content": "x"}),
        ("use-tool", {"name": "delete_note", "input": {"identifier": "Refund policy"}}),
    ]
    report = run_on("messages", Say(calls=calls), "Done.")
    assert ([Path(it).parent.name for it in report["notes"]], report["error_count"]) == (
        ["run-agent"],
        6,
    )
    assert (notes / "Refund policy.md").read_text() == before
    assert (notes / report["notes"][0]).read_text().endswith("first\n")


def test_the_reply_lists_a_childs_notes_too(run_on, tmp_path, monkeypatch):
    monkeypatch.setenv("RECURGENT_NOTES", str(tmp_path / "no notes yet"))
    handing_over = Say(calls=[("delegate", {"role": "clerk", "task": "Note it."})])
    noting = Say(
        calls=[("write_note", {"title": "Noted", "content": "It.", "folder": "run-agent"})]
    )
    assert run_on("messages", handing_over, noting, "Done.")["notes"] == ["run-agent/Noted.md"]


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("data", "data/orders.csv"),
        ("data/missing.csv", "List its folder"),
        ("data/photo.png", "not text"),
        ("data/token.txt", "may be a secret"),
        ("data/long.txt", "Use `compute` for all 60,000 bytes"),
        ("data/link", "DENIED"),
        ("outside.txt", "DENIED"),
    ],
)
def test_read_file_says_what_it_cannot_show(run_on, data, path, said):
    (data / "photo.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)))
    (data / "token.txt").write_text("swordfish")
    (data / "long.txt").write_text("words " * 10_000)
    (data.parent / "outside.txt").write_text("swordfish")
    (data / "link").symlink_to(data.parent / "outside.txt")
    replies = Say(calls=[("read-file", {"path": path})]), "Done."
    [call] = calls_of(run_on("messages", *replies, settings={"read": ["data"]}))
    assert said in json.dumps(call) and "swordfish" not in json.dumps(call)


def test_read_file_masks_a_secret_that_its_cut_would_halve(run_on, server, data):
    (data / "long.txt").write_text("w" * 39_980 + f" {KEY} and more")
    replies = Say(calls=[("read-file", {"path": "data/long.txt"})]), "Done."
    run_on("completions", *replies, settings={"read": ["data"]})
    assert "[redacted]" in server.requests[-1].prompt and KEY[:12] not in server.requests[-1].prompt


def test_only_a_small_model_is_shown_files_and_notes_unasked(notes, data):
    for is_small in (False, True):
        provider = ScriptedProvider('{"tool": "final-answer"}', "No refund.")
        provider.small = is_small
        run({"provider": provider, "read": ["data"]}, task="Apply the refund policy to the orders.")
        sent = provider.requests[0].system_prompt + provider.requests[0].user_prompt
        assert ("Café;45" in sent, "within 30 days" in sent) == (is_small, is_small)


@pytest.mark.parametrize("wrong", [("compute", {"code": "1 / 0"}), ("compute", "{"), ("no", {})])
def test_an_error_stops_the_run_or_is_shown_to_the_model(run_on, server, wrong):
    stopped = run_on("completions", Say(calls=[wrong]), "Sorry.", stop_on_error=True)
    assert (stopped["status"], stopped["error_count"], len(server.requests)) == ("error", 1, 1)
    went_on = run_on("completions", Say(calls=[wrong]), "Sorry.")
    assert (went_on["status"], went_on["error_count"]) == ("completed", 1)
    assert json.loads(server.requests[-1].prompt)["code"] == stopped["error"]["code"]


def test_iterations_are_capped(run_on):
    report = run_on("completions", Say(calls=[("list-programs", {})]), max_iterations=99)
    assert (report["status"], report["iterations"]) == ("max_iterations", 20)


def test_a_call_that_was_cut_short_is_never_made(api, run_on):
    report = run_on(api, Say(calls=[MULTIPLY], stop="cut"))
    assert (report["status"], report["total_tool_calls"]) == ("error", 0)


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("x = 3\nx + 1", 4),
        ("print(math.isqrt(16))", 4),
        ("total = 2 + 2", 4),
        ("if True:\n    result = 4", 4),
        ("print('sum', 4)", "sum 4\n"),
        ("print(*[1, 2])", "1 2\n"),
        ("print('mean', 2)\nprint(3)", "mean 2\n3\n"),
        ("for n in range(2):\n    print(n, end=';')", "0;1;"),
        ("def main():\n    print({'a': 1})\nmain()", "{'a': 1}\n"),
        ("print('so far')\ndouble(2)", "so far\n4"),
        ("double(2)", 4),
        ("return 2 + 2", 4),
    ],
)
def test_compute_gives_what_was_printed_and_the_last_value(run_on, code, value):
    def double(number):
        return 2 * number

    replies = Say(calls=[("compute", {"code": code})]), "Done."
    report = run_on("completions", *replies, settings={"tools": [double]})
    assert calls_of(report)[0]["output"] == {"result": value}


def test_compute_has_the_servers_grants_and_keys_stay_out_of_prompts(run_on, server, tmp_path):
    (file := tmp_path / "note.txt").write_text(f"key: {KEY}")
    replies = Say(calls=[("compute", {"code": f"open({str(file)!r}).read()"})]), "Done."
    assert calls_of(run_on("completions", *replies))[0]["error"]["code"] == "DENIED"
    assert run_on("completions", *replies, settings={"read": [file]})["status"] == "completed"
    assert server.requests[-1].prompt == '{"result": "key: [redacted]"}'


def test_a_server_that_refuses_tools_gets_constrained_steps(run_on, server):
    steps = '{"tool": "compute"}', "6 * 7", '{"tool": "final-answer"}', "42"
    report = run_on("completions", Fail(400, "this model does not support tools"), *steps)
    assert (report["final_answer"], calls_of(report)[0]["output"]) == ("42", {"result": 42})
    assert "compute" in server.requests[1].schema["properties"]["tool"]["enum"]
    run_on("completions", *steps)
    assert sum("tools" in request.body for request in server.requests) == 1


def test_a_custom_provider_sees_the_whole_conversation():
    steps = "Hm.", '{"tool": "compute"}', '{"code": "6 * 7"}', '{"tool": "final-answer"}', "42"
    provider = ScriptedProvider(*steps)
    assert run({"provider": provider})["final_answer"] == "42"
    last = provider.requests[-1].user_prompt
    assert "6 * 7" in last and '{"result": 42}' in last


def test_a_small_model_gets_a_short_menu_and_required_fields_only():
    provider = ScriptedProvider('{"tool": "list-programs"}', '"yes"', "None yet.")
    provider.small = True
    report = run({"provider": provider}, task="Which programs are stored?")
    assert (report["final_answer"], calls_of(report)[0]["input"]) == ("None yet.", {})
    offered = provider.requests[0].tool_schema["properties"]["tool"]["enum"]
    assert "compute" in offered and "prove" not in offered and len(offered) <= 9


def test_cancellation_stops_the_run(run_on, server):
    def cancel(_request):
        cancelled.set()
        return Say(calls=[MULTIPLY])

    token = cancellation.set(cancelled := threading.Event())
    with pytest.raises(Cancelled):
        run_on("completions", cancel)
    cancellation.reset(token)
    assert len(server.requests) == 1


def test_the_command_prints_the_answer_or_fails(server):
    def command(*options):
        return subprocess.run(
            [
                sys.executable,
                "-m",
                "recurgent",
                "run-agent",
                "Multiply.",
                "--model",
                "served",
                *options,
            ],
            env=os.environ | {"RECURGENT_BASE_URL": server.url},
            capture_output=True,
            text=True,
        )

    misspelt = Say(calls=[("comptue", {})])
    server.script(Say(calls=[MULTIPLY]), "42", misspelt, Fail(401))
    assert command().stdout == "42\n"
    assert "Did you mean `compute`?" in command("--stop-on-error").stderr
    failed = command("--keep-going")
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "recurgent: provider:" in failed.stderr
