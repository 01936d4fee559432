"""McpServer against the official SDK's server, in a process that the test starts."""

import contextlib
import gc
import os
import pickle
import subprocess
import sys
import time

import psutil
import pytest

from recurgent import ExecutionError, McpServer, ProgramTimeoutError, UsageError

TOKEN = "opaque-token-0123456789"
SERVER = '''
import asyncio, os, pathlib, socket, sys
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import ToolAnnotations

server, reading = MCPServer("shop", log_level="CRITICAL"), ToolAnnotations(read_only_hint=True)

def die_the_first_time(path):
    with open(path, "a") as file:
        file.write("x")
    if pathlib.Path(path).read_text() == "x":
        os._exit(1)
    return "done"

@server.tool("add-up", annotations=reading)
def add(a: int, b: int = 10) -> int:
    """Add two numbers."""
    return a + b

@server.tool()
def pid() -> int:
    return os.getpid()

@server.tool()
def complain() -> str:
    raise ToolError(f"bad key {os.environ.get('SHOP_TOKEN')}")

@server.tool()
async def stall() -> str:
    await asyncio.sleep(600)

@server.tool(annotations=reading)
def look(path: str) -> str:
    return die_the_first_time(path)

@server.tool()
def buy(path: str) -> str:
    return die_the_first_time(path)

if len(sys.argv) == 1:
    server.run()
else:
    import uvicorn
    from starlette.responses import Response
    inner = server.streamable_http_app()

    async def app(scope, receive, send):
        allowed = (b"authorization", f"Bearer {os.environ['SHOP_TOKEN']}".encode())
        refused = scope["type"] == "http" and allowed not in scope["headers"]
        await (Response(status_code=401) if refused else inner)(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
'''
COMMAND = [sys.executable, "-c", SERVER]


@pytest.fixture(scope="module")
def shop():
    with McpServer(COMMAND, env={"SHOP_TOKEN": TOKEN}) as server:
        yield server


@pytest.fixture(scope="module")
def url():
    env = os.environ | {"SHOP_TOKEN": TOKEN}
    with subprocess.Popen([*COMMAND, "http"], stdout=subprocess.PIPE, env=env) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}/mcp"
        process.kill()


def function(server, name):
    return next(each.call for each in server.as_host_tools() if each.name == name)


def wait_until_gone(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.05)


def test_a_program_calls_tools_like_functions(scripted, shop):
    program = "def total(self, n):\n    return [add_up(n), add_up(n, b=1)]"
    agent, provider = scripted(program, tools=[shop])
    assert agent.total(2) == [12, 3]
    assert "def add_up(a: int, b: int = 10) -> int:" in provider.requests[0].user_prompt


def test_secrets_stay_out_of_errors_logs_and_pickles(scripted, shop, home):
    agent, _ = scripted("def go(self):\n    return complain()", tools=[shop])
    with pytest.raises(ExecutionError, match=r"bad key \[redacted\]"):
        agent.go()
    assert TOKEN not in (home / "recurgent.jsonl").read_text()
    assert TOKEN.encode() not in pickle.dumps(agent)
    with pytest.raises(UsageError, match="unpickled"):
        pickle.loads(pickle.dumps(shop)).as_host_tools()


def test_only_a_read_only_call_is_sent_again(shop, tmp_path):
    assert function(shop, "look")(tmp_path / "looks") == "done"
    with pytest.raises(ExecutionError, match="not sent again"):
        function(shop, "buy")(tmp_path / "buys")
    assert [(tmp_path / name).read_text() for name in ("looks", "buys")] == ["xx", "x"]


def test_a_server_that_died_while_idle_is_started_again(shop):
    first = function(shop, "pid")()
    psutil.Process(first).kill()
    wait_until_gone(first)
    assert function(shop, "pid")() != first


def test_a_programs_deadline_ends_the_wait(scripted, shop, caplog):
    agent, _ = scripted("def go(self):\n    return stall()", tools=[shop], timeout=0.5)
    with pytest.raises(ProgramTimeoutError):
        agent.go()
    assert function(shop, "add_up")(1) == 11
    gc.collect()
    assert "never retrieved" not in caplog.text


def test_reconnection_is_bounded(tmp_path):
    starts = tmp_path / "starts"
    server = McpServer([sys.executable, "-c", f"open({str(starts)!r}, 'a').write('x')"])
    with pytest.raises(ExecutionError, match="3 tries"):
        server.as_host_tools()
    assert starts.read_text() == "xxx"


def test_a_silent_server_meets_the_time_limit():
    server = McpServer([sys.executable, "-c", "import sys; sys.stdin.read()"], timeout=0.3)
    with pytest.raises(ProgramTimeoutError, match=r"0\.3 seconds"):
        server.as_host_tools()


@pytest.mark.parametrize("ending", ["pass", "os._exit(1)"])
def test_the_servers_process_ends_with_the_host(ending):
    code = (
        f"import os, recurgent\nserver = recurgent.McpServer({COMMAND!r})\n"
        f"[pid] = [f for f in server.as_host_tools() if f.name == 'pid']\n"
        f"print(pid.call(), flush=True)\n{ending}"
    )
    wait_until_gone(int(subprocess.run([sys.executable, "-c", code], stdout=-1).stdout))


def test_http_with_a_token(url):
    with McpServer(url, token=TOKEN) as server:
        assert function(server, "add_up")(1, 2) == 3
        assert function(server, "pid")() > 0
        assert TOKEN.encode() not in pickle.dumps(server)
    with pytest.raises(ExecutionError, match="check `token`"):
        McpServer(url, token="wrong").as_host_tools()


@pytest.mark.parametrize("target", ["python server.py", [], "http://me:secret@127.0.0.1/mcp"])
def test_a_malformed_target_is_refused(target):
    with pytest.raises(UsageError, match="URL"):
        McpServer(target)
