"""An MCP client gives `run-agent` one task: recall a note, delegate, check constraints and write
the decision down. `recurgent log` then shows all of it as one trace.

    python examples/one_story.py [NEW_FOLDER]

Its notes and its log are in a folder of its own, which is deleted unless you name it.
"""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import mcp

RULES = """The kiln has 40 places. A bowl takes 2 places, and a mug takes 1.
The shop wants at least 10 bowls from each firing, and exactly twice as many mugs as bowls."""
TASK = """Decide how many bowls and mugs go into Friday's firing.
1. Recall what the notes say about the kiln.
2. Delegate to a planner, and tell it the rules. It must use check-constraints, with integers.
3. Write the decision down as a note titled "Friday firing", in the directory "decisions"."""
TOOLS = ["recall", "read_note", "delegate", "check-constraints", "write_note"]


async def tell(environment: dict[str, str]) -> dict:
    server = mcp.StdioServerParameters(
        command=sys.executable, args=["-m", "recurgent", "mcp"], env=environment
    )
    async with mcp.Client(server) as client:
        note = {"title": "Kiln rules", "content": RULES, "directory": "studio"}
        await client.call_tool("write_note", note)
        task = {"task": TASK, "allowed_tools": TOOLS}
        reply = await client.call_tool("run-agent", task)
    return (
        {"error": {"message": reply.content[0].text}}
        if reply.is_error
        else reply.structured_content
    )


def main(home: Path) -> None:
    environment = os.environ | {
        "RECURGENT_HOME": str(home),
        "RECURGENT_NOTES": str(home / "notes"),
        "RECURGENT_LOG": str(home / "recurgent.jsonl"),
        "RECURGENT_EMBEDDINGS": "off",
    }
    with contextlib.ExitStack() as stack:
        if not any(map(os.environ.get, MODEL_VARIABLES)):
            print("The model's replies are SCRIPTED; the server, tools and log are real.")
            print(f"To use a model, set one of {', '.join(MODEL_VARIABLES)}.\n")
            url = stack.enter_context(scripted_model())
            environment |= {"RECURGENT_BASE_URL": url, "RECURGENT_MODEL": "scripted"}
        report = asyncio.run(tell(environment))
    if report["error"]:
        sys.exit(report["error"]["message"])
    print(f"answer: {report['final_answer'] or 'none, as the model ran out of steps'}\n")
    for note in sorted(home.glob("notes/decisions/*.md")):
        print(f"{note.relative_to(home)}\n{note.read_text()}\n")
    show = ["log", "show", report["trace"]["trace_id"]]
    print("$ recurgent", *show, flush=True)
    subprocess.run([sys.executable, "-m", "recurgent", *show], env=environment, check=True)


# The rest stands in for a model where there is none.

MODEL_VARIABLES = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "RECURGENT_MODEL", "RECURGENT_BASE_URL"]
LIMITS = ["2 * bowls + mugs <= 40", "bowls >= 10", "mugs = 2 * bowls"]
PROBLEM = {
    "symbols": [{"name": name, "domain": "integer"} for name in ("bowls", "mugs")],
    "constraints": [{"expression": limit} for limit in LIMITS],
}
DECISION = "Fire 10 bowls and 20 mugs, which keeps to [[Kiln rules]]."
SCRIPT = [
    ("recall", {"query": "kiln"}),
    ("delegate", {"role": "planner", "task": f"How many bowls and mugs? {RULES}"}),
    ("check-constraints", PROBLEM),
    "10 bowls and 20 mugs.",
    ("write_note", {"title": "Friday firing", "content": DECISION, "directory": "decisions"}),
    "10 bowls and 20 mugs. The decision is in the note Friday firing.",
]


@contextlib.contextmanager
def scripted_model():
    """The URL of a Chat Completions server that plays SCRIPT, whatever it is asked."""
    steps = iter(SCRIPT)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            if isinstance(step := next(steps), str):
                message = {"content": step}
            else:
                function = {"name": step[0], "arguments": json.dumps(step[1])}
                message = {
                    "tool_calls": [{"id": step[0], "type": "function", "function": function}]
                }
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            choice = {"message": {"role": "assistant", **message}, "finish_reason": "stop"}
            self.wfile.write(json.dumps({"choices": [choice]}).encode())

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


if __name__ == "__main__":
    if len(sys.argv) == 1:
        with tempfile.TemporaryDirectory() as folder:
            main(Path(folder))
    elif (folder := Path(sys.argv[1]).absolute()).exists():
        sys.exit(f"{folder} exists. Name a new folder, so that no notes of yours are touched.")
    else:
        main(folder)
