import asyncio
import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx2
import mcp
import pytest
from anyio.from_thread import start_blocking_portal
from mcp.client.streamable_http import streamable_http_client
from pydantic import BaseModel

from recurgent.mcp.server import server_of
from recurgent.tools import groups, tool

SERVER = ["-m", "recurgent", "mcp"]
DESK = [*SERVER, "--agent", "desk:Desk", "--tools", "formats", "--budget", '{"model_calls": 7}']
HELLO = {
    "protocolVersion": "2024-11-05",
    "capabilities": {},
    "clientInfo": {"name": "old", "version": "1"},
}


def environment(home):
    path = {"PATH": os.environ["PATH"], "PYTHONPATH": str(Path(__file__).parent)}
    return path | {"RECURGENT_HOME": str(home)}


@contextlib.contextmanager
def http_server(home, **variables):
    command = [sys.executable, *DESK, "--transport", "http", "--port", "0"]
    env = environment(home) | variables
    with subprocess.Popen(command, env=env, cwd=home, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line.split()[-1] for line in process.stderr if "serving MCP" in line)
            token = variables.get("RECURGENT_MCP_TOKEN")
            token = token or re.search("Bearer (.+?)`", process.stderr.readline())[1]
            yield url, {"Authorization": f"Bearer {token}"}
        finally:
            process.terminate()


@pytest.fixture(scope="module", params=["stdio auto", "stdio legacy", "http auto", "http legacy"])
def session(request, tmp_path_factory):
    """`session(use)` awaits `use(client)`, with the official client."""
    (transport, mode), home = request.param.split(), tmp_path_factory.mktemp("home")
    with contextlib.ExitStack() as stack:
        portal = stack.enter_context(start_blocking_portal())
        server = mcp.StdioServerParameters(
            command=sys.executable, args=DESK, env=environment(home), cwd=home
        )
        if transport == "http":
            url, headers = stack.enter_context(http_server(home))
            web = httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60)
            stack.enter_context(portal.wrap_async_context_manager(web))
            server = streamable_http_client(url, http_client=web)
        client = mcp.Client(server, mode=mode)
        stack.enter_context(portal.wrap_async_context_manager(client))
        yield lambda use: portal.call(use, client)


@pytest.fixture
def call(session):
    def call(name, **arguments):
        result = session(lambda client: client.call_tool(name, arguments))
        data = json.loads(result.content[0].text)
        assert result.structured_content == (None if result.is_error else data)
        assert result.is_error == ("code" in data)
        return data

    return call


def test_methods_are_listed_with_their_types_beside_the_chosen_tools(session):
    listed = {tool.name: tool for tool in session(lambda client: client.list_tools()).tools}
    assert listed.keys() >= {"add", "echo", "format-response"}
    assert not listed.keys() & {"hold", "remember", "run-agent"}
    assert listed["add"].description == "Add to the total."
    assert listed["add"].input_schema["properties"]["n"] == {"type": "integer", "default": 1}
    assert listed["add"].output_schema["properties"]["value"] == {"type": "integer"}
    assert listed["format-response"].annotations.read_only_hint
    assert not listed["add"].annotations.read_only_hint


def test_methods_run_and_share_the_state(call):
    before = call("add", n=None)["value"]
    assert call("add", n=2) == {"value": before + 2}
    assert call("middle", points=[{"x": 1}, {"x": 3}]) == {"value": {"x": 2}}
    assert call("echo", first=1, rest=[2], named={"a": 3}) == {"value": [1, [2], {"a": 3}]}


def test_errors_are_structured(call):
    assert call("add", m=1)["details"] == [{"field": "m", "problem": "Unknown field"}]
    assert call("ad")["related_tools"] == ["add"]
    assert call("run-agent", task="Not on offer.")["code"] == "TOOL_NOT_FOUND"


def test_grants_and_budget_are_the_starters(call, tmp_path):
    (tmp_path / "private").write_text("mine")
    assert call("granted") == {"value": [7, ["format-response"]]}
    assert call("peek", path=str(tmp_path / "private"))["code"] == "DENIED"


def test_the_client_accepts_a_shortened_reply(call):
    assert call("numbers", format_level="minimal") == {
        "value": [0, 1, 2],
        "truncated": {"value": 9},
    }


def test_progress_is_thinned_out_but_a_new_step_is_sent(session):
    reports = []

    async def use(client):
        checking = asyncio.Event()

        async def note(done, total, step):
            reports.append((done, total, step))
            if step == "checking":
                checking.set()

        await client.call_tool("count", progress_callback=note)
        await checking.wait()

    session(use)
    assert reports[0] == (0, 1000, "counting") and len(reports) < 500
    figures = [done for done, _, _ in reports]
    assert figures == sorted(set(figures))


def test_a_slow_tool_blocks_no_other_and_can_be_cancelled(session, call):
    async def use(client):
        started = asyncio.Event()

        async def note(*_):
            started.set()

        slow = asyncio.create_task(client.call_tool("linger", progress_callback=note))
        await started.wait()
        assert not (await client.call_tool("numbers")).is_error and not slow.done()
        slow.cancel()

    session(use)
    assert call("has_stopped") == {"value": True}


def test_cancelling_stops_a_program_and_commits_nothing(session, call):
    async def use(client):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(client.call_tool("spin"), 0.3)

    before = call("add")["value"]
    session(use)
    assert call("add") == {"value": before + 1}


def test_http_wants_the_token_and_a_local_origin(tmp_path):
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
    with (
        http_server(tmp_path, RECURGENT_MCP_TOKEN="chosen") as (url, token),
        httpx2.Client(trust_env=False) as web,
    ):
        accept = {"Accept": "application/json, text/event-stream"}
        for headers, status in [
            ({}, 401),
            ({"Authorization": "Bearer other"}, 401),
            (token | {"Origin": "https://elsewhere.example"}, 403),
            (token | {"Host": "elsewhere.example"}, 421),
            (token | {"Origin": "http://localhost:3000"}, 200),
            (token, 200),
        ]:
            assert web.post(url, json=hello, headers=accept | headers).status_code == status
        port = str(httpx2.URL(url).port)
        command = [sys.executable, *SERVER, "--transport", "http", "--port", port]
        assert "another --port" in subprocess.run(command, capture_output=True, text=True).stderr


@contextlib.contextmanager
def old_client(home, arguments, **variables):
    """Speaks 2024-11-05 line by line, so it would trip over anything else on standard output."""
    command, env = [sys.executable, *arguments], environment(home) | variables
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, text=True) as process:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)

        def ask(method, **params):
            send(id=os.urandom(4).hex(), method=method, params=params)
            return json.loads(process.stdout.readline())["result"]

        assert ask("initialize", **HELLO)["protocolVersion"] == "2024-11-05"
        send(method="notifications/initialized")
        yield ask
        assert (process.communicate()[0], process.returncode) == ("", 0)


def test_an_old_client_is_offered_every_tool(home):
    with old_client(home, SERVER) as ask:
        names = [tool["name"] for tool in ask("tools/list")["tools"]]
    assert names == [name for name in groups.Catalog() if name != "find-bugs"]


def test_half_a_line_gets_a_parse_error_and_the_server_goes_on(home):
    hello = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, *SERVER], env=environment(home), **pipes) as process:
        print(f"{hello[:30]}\n\n{hello}", file=process.stdin, flush=True)
        first, second = (json.loads(process.stdout.readline()) for _ in range(2))
        assert process.communicate()[0] == ""
    assert (first["id"], first["error"]["code"]) == (None, -32700)
    assert second["result"]["serverInfo"]["name"] == "recurgent"


def test_standard_output_carries_only_the_protocol(home, capfd):
    with old_client(home, [*DESK, "--verbose"]) as ask:
        assert not ask("tools/call", name="echo", arguments={"first": 1})["isError"]
        result = ask("tools/call", name="chat")
        assert result["isError"] and "input" in result["content"][0]["text"]
    elsewhere = capfd.readouterr().err
    assert all(text in elsewhere for text in ("on import", "on the host", "def chat"))


def test_response_format_sets_the_level_unless_a_call_chooses(home):
    with old_client(home, DESK, RESPONSE_FORMAT="compact") as ask:
        for arguments, length in (({}, 5), ({"format_level": "full"}, 9)):
            result = ask("tools/call", name="numbers", arguments=arguments)
            assert len(json.loads(result["content"][0]["text"])["value"]) == length


def test_a_result_may_give_markdown_beside_its_structure():
    class Note(BaseModel):
        title: str

        def as_text(self):
            return f"# {self.title}"

    @tool("note")
    def note() -> Note:
        return Note(title="Tea")

    async def use():
        async with mcp.Client(server_of(groups.Catalog([], [note]), {})) as client:
            return await client.call_tool("note")

    result = asyncio.run(use())
    assert (result.content[0].text, result.structured_content) == ("# Tea", {"title": "Tea"})
