"""What `make stress` has found, each in a form that is quick to check."""

import contextlib
import json
import os
import sqlite3
import time

import pytest

from fake_services import FakeModels, Say, send, serving
from recurgent import Agent, ProviderError, tools, usage
from recurgent.reasoning.engines.arguments import sentences
from recurgent.runtime.generation import replies
from recurgent.sandbox.backends.process import launcher
from recurgent.sandbox.pool import pool
from recurgent.signatures import loose_json
from recurgent.testing import ScriptedProvider
from recurgent.tools import ToolError, context


def refusal(name, arguments):
    with pytest.raises(ToolError) as caught:
        tools.call(name, arguments)
    return caught.value


@contextlib.contextmanager
def files_limited_to(size):
    resource = pytest.importorskip("resource", reason="Windows has no limit on a file's size")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_run_of_killed_workers_does_not_have_a_sound_program_rewritten(scripted, monkeypatch):
    agent, _ = scripted({"double": "def double(self, n):\n    return 2 * n"})
    agent.double(1)
    take, doomed = pool.take, [None] * 5

    def take_and_kill(*arguments):
        worker = take(*arguments)
        if doomed:
            doomed.pop()
            worker.stop()
        return worker

    monkeypatch.setattr(pool, "take", take_and_kill)
    assert (agent.double(2), doomed, usage(agent).model_calls) == (4, [], 1)


def test_a_reply_that_drips_for_ever_is_given_up():
    def drip(handler):
        send(handler, b" ", headers={"Content-Length": 10**6})
        while not finished:
            time.sleep(0.02)
            handler.wfile.write(b" ")

    finished = False
    with serving(drip) as url:
        with pytest.raises(ProviderError, match="request_timeout") as caught:
            Agent("till", base_url=url, model="any", request_timeout=0.3).add(2)
        finished = True
    assert caught.value.retriable


@pytest.mark.parametrize(
    "fields", [{"input_tokens": 1e308}, {"output_tokens": -1}, {"calls": [(None, {})]}]
)
def test_a_reply_with_fields_of_the_wrong_kind_is_a_provider_error(fields, monkeypatch):
    with FakeModels() as server:
        server.script(Say("result = 1", **fields))
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        with pytest.raises(ProviderError, match="protocol"):
            Agent("till", model="claude-sonnet-5-5", api_key="not-a-key").add(2)


def test_a_database_that_cannot_grow_is_a_storage_error():
    tools.call("think", {"content": "First"})
    with files_limited_to(1000):
        error = refusal("think", {"content": "Second"})
    assert error.code == "STORAGE_OPERATION"
    assert isinstance(error.__cause__.__cause__, sqlite3.OperationalError)
    assert "Second" not in str(tools.call("history"))


def test_an_edit_that_is_saved_but_not_indexed_says_so():
    tools.call("write_note", {"title": "Log", "content": "First"})
    with files_limited_to(1000):
        error = refusal("edit_note", {"identifier": "Log", "operation": "append", "content": "Hot"})
    assert error.code == "SAVED_NOT_INDEXED"
    assert "Hot" in str(tools.call("read_note", {"identifier": "Log"}))


def test_deeply_nested_arguments_are_refused():
    deep, circular = json.loads("[" * 500 + "]" * 500), []
    circular += [circular, circular]
    for response in (deep, circular):
        error = refusal("format-response", {"response": response, "level": "minimal"})
        assert (error.code, "nested" in error.message) == ("INVALID_PARAMETER", True)


def test_half_a_character_in_a_result_becomes_a_question_mark(scripted):
    agent, _ = scripted("def size(self, text):\n    return len(text)")
    agent.size("a\ud800")
    assert tools.call("read-log")["entries"][0]["args"] == ["a?"]


def test_half_a_character_that_a_tool_cannot_take_is_refused():
    error = refusal("format-response", {"response": "a\udfff", "level": "full"})
    assert (error.code, "surrogate" in error.message) == ("INVALID_PARAMETER", True)


@pytest.mark.kernel("a template process")
def test_a_worker_whose_template_died_unheard_shares_no_line_with_the_next(scripted, monkeypatch):
    order, lines = launcher._template._order, []

    def lose_the_first_answer(pid, descriptors):
        lines.extend(os.fstat(each).st_ino for each in descriptors)
        answer = order(pid, descriptors)
        return 0 if len(lines) == 1 else answer

    monkeypatch.setattr(launcher._template, "_order", lose_the_first_answer)
    agent, _ = scripted("result = 1", role="a role that has no idle worker", timeout=5)
    assert agent.one() == 1
    assert len(set(lines)) == len(lines) == 2


def test_an_error_that_quotes_half_a_character_can_be_sent():
    sent = ToolError("NOT_FOUND", "a\udfff", [{"name": "a\udfff"}]).to_dict()
    assert sent["message"] == sent["details"][0]["name"] == "a\\udfff"


def test_a_result_too_deep_to_send_is_a_structured_error():
    code = "result = []\nfor _ in range(210):\n    result = [result]"
    with context.within(context.Context({"provider": ScriptedProvider(code)})):
        made = tools.call("create-agent", {"role": "nester"})
        error = refusal("call-agent", {"agent_id": made["agent_id"], "method": "nest"})
    assert error.code == "RESULT_TOO_DEEP"


def test_a_log_line_too_deep_to_send_is_passed_over(scripted, home, log_lines):
    scripted("result = 1")[0].one()
    deep = log_lines()[0] | {"result": json.loads("[" * 300 + "]" * 300)}
    with (home / "recurgent.jsonl").open("a") as log:
        print(json.dumps(deep), file=log)
    page = tools.call("read-log")
    assert (len(page["entries"]), page["skipped_lines"]) == (1, 1)


def test_a_reply_is_read_however_many_blank_lines_it_has():
    blank = "\n" * 150_000
    assert replies.code_in(f"Here:{blank}?\n```\nresult = 1\n```", "f") == "result = 1\n"
    assert loose_json.object_in(f"```json{blank}{{}}") == "{}"


def test_sentences_are_split_whatever_the_space_between():
    assert sentences("P" + " " * 90_000 + "Q ;\n R  ∴ S") == ["P" + " " * 90_000 + "Q", "R", "∴ S"]
