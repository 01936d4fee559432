"""What `recurgent mcp` costs beside a bare server on the same SDK, over stdio.

The bare server is the SDK's low-level one, with one tool that answers on the event loop and checks
nothing. The client writes JSON lines itself, so that its own time hides no difference. The two
servers take turns, and medians are shown. `--pad` first fills the listing up to 128 tools, with
copies of the real ones.

    python benchmarks/server.py [--pad]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

STARTS, CALLS, TARGET = 9, 2000, 1.5

BARE = """
import anyio, json, mcp_types as t
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

async def list_tools(ctx, params):
    tool = t.Tool(name="format-response", input_schema={"type": "object"})
    return t.ListToolsResult(tools=[tool])

async def call_tool(ctx, params):
    data = {"formatted": params.arguments["response"], "level": "full", "size_bytes": 1}
    return t.CallToolResult(content=[t.TextContent(text=json.dumps(data))], structured_content=data)

async def main():
    server = Server("bare", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())

anyio.run(main)
"""
PADDED = """
import json
from recurgent.cli import main
from recurgent.tools import groups

real = [entry for group in groups.groups() for entry in groups.manifest(group)]
copies = [real[n % len(real)] | {"name": f"copy-{n}"} for n in range(128 - len(real))]
groups.manifest("formats").extend(json.loads(json.dumps(copies)))
main()
"""


class Connection:
    def __init__(self, arguments):
        started = time.perf_counter()
        self.process = subprocess.Popen(
            [sys.executable, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        client = {"name": "benchmark", "version": "1"}
        self.ask("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        self.send(method="notifications/initialized")
        self.tools = len(self.ask("tools/list")["tools"])
        self.start_seconds = time.perf_counter() - started

    def send(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method, **params):
        self.send(id=time.monotonic_ns(), method=method, params=params)
        return json.loads(self.process.stdout.readline())["result"]

    def call_seconds(self):
        started = time.perf_counter()
        result = self.ask("tools/call", name="format-response", arguments={"response": 1})
        assert result["structuredContent"]["formatted"] == 1
        return time.perf_counter() - started


def show(what, pairs):
    bare, ours = map(statistics.median, zip(*pairs, strict=True))
    verdict = "met" if ours / bare <= TARGET else "MISSED"
    print(f"{what}: {ours * 1e3:.2f} ms, bare {bare * 1e3:.2f} ms, {ours / bare:.2f}x ({verdict})")


def main():
    ours = ["-c", PADDED, "mcp"] if "--pad" in sys.argv else ["-m", "recurgent", "mcp"]
    starts, calls = [], []
    for turn in range(STARTS):
        pair = Connection(["-c", BARE]), Connection(ours)
        starts.append([connection.start_seconds for connection in pair])
        if turn == 0:
            calls = [[connection.call_seconds() for connection in pair] for _ in range(CALLS)]
        for connection in pair:
            connection.process.communicate()
    show(f"start to tools/list ({pair[1].tools} tools)", starts)
    show("trivial call", calls)
    print(f"first call, which loads the tool: {calls[0][1] * 1e3:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["RECURGENT_HOME"] = home
        main()
