"""Input past each stated limit, under a memory cap: `python -m stress.limited` prints the costs."""

import base64
import gzip
import json
import os
import random
import resource
import time
from pathlib import Path

import numpy as np
import psutil

import recurgent
from recurgent import Agent, RecurgentError, tools
from recurgent.testing import ScriptedProvider
from recurgent.tools import context

from .furnishing import AnyAnswer, Home

MIB = 2**20
#: On top of what the process has when it is ready. Each huge file is larger than this.
CAP = 1024 * MIB
HUGE_FILE = 4 * CAP


def oversized(schema, usual):
    """Each place in `schema` that has a limit, and a value with that place far past it."""
    for option in schema.get("anyOf", ()):
        yield from oversized(option, usual)
    if limit := schema.get("maxLength"):
        yield "", "a " * min(5 * limit, max(limit, 10 * MIB))
    if limit := schema.get("maxItems"):
        yield "", (usual or ["a"])[:1] * max(10 * limit, 100_000)
    if limit := schema.get("maxProperties"):
        yield "", dict.fromkeys(map(str, range(max(10 * limit, 100_000))), 1)
    if "maximum" in schema:
        yield "", 10**30
    for place, value in (
        oversized(schema["items"], (usual or [None])[0]) if schema.get("items") else ()
    ):
        yield f"[0]{place}", [value, *(usual or [])[1:]]
    for name, part in schema.get("properties", {}).items():
        for place, value in oversized(part, (usual or {}).get(name)):
            yield f".{name}{place}", (usual or {}) | {name: value}


def with_huge(path, work):
    def run():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(), os.truncate(path, HUGE_FILE)
        try:
            work()
        finally:
            path.unlink()

    return run


def programmed(code):
    return Agent("till", provider=ScriptedProvider({"run": code}), store=False, max_attempts=1)


def cases(home):
    for name, tool in context.tools().items():
        for place, arguments in oversized(tool.input_schema, (home.worked[name] or [{}])[0]):
            yield name + place, lambda name=name, arguments=arguments: tools.call(name, arguments)
    text, echo = "a" * 10 * MIB, "def run(self, value):\n    return len(value)"
    bomb = base64.b64encode(gzip.compress(bytes(16 * MIB)) * 256).decode()
    notes = Path(
        tools.call("list_memory_projects", {"output_format": "json"})["projects"][0]["path"]
    )
    yield from {
        "role": lambda: Agent(text),
        "method name": lambda: getattr(programmed(echo), text)(),
        "program": lambda: programmed("x = 1\n" * MIB).run(),
        "question": lambda: programmed("def run(self, q):\n    return ask(q)").run(text),
        "taught example": lambda: recurgent.teach(programmed(echo).run, (text,), returns=1),
        "argument": lambda: programmed(echo).run(np.broadcast_to(0.0, 130 * MIB)),
        "result": lambda: programmed("def run(self):\n    return 'a' * 130 * 2**20").run(),
        "worker's memory": lambda: programmed("def run(self):\n    return bytes(2**32)").run(),
        "problem": lambda: recurgent.reasoning.solve(text),
        "kept state": lambda: tools.call("create-agent", {"role": "a", "state": {"b": text * 7}}),
        "note": lambda: tools.call("write_note", {"title": "Long", "content": text}),
        "packed export": lambda: tools.call("import-session", {"export_data": bomb}),
        "formula's depth": lambda: tools.call(
            "prove", {"premises": [], "conclusion": "~" * 9000 + "P"}
        ),
        "settings file": with_huge(Path("recurgent.toml"), lambda: Agent("till")),
        "note file": with_huge(
            notes / "huge.md", lambda: tools.call("write_note", {"title": "huge", "content": "a"})
        ),
        "facts file": with_huge(
            Path(".recurgent/MEMORY.md"), lambda: tools.call("thoth_remember_fact", {"text": "a"})
        ),
        "codebase settings": with_huge(
            Path(".recurgent/config.toml"), lambda: tools.call("thoth_remember_fact", {"text": "a"})
        ),
        "image": with_huge(
            Path("huge.png"), lambda: tools.call("embed-multimodal", {"image_path": "huge.png"})
        ),
    }.items()


def main():
    settings = {"provider": AnyAnswer(), "read": ["."]}
    with context.within(context.Context(settings)):
        home = Home(random.Random(0))
        home.furnish(), home.end_sessions()
        cap = psutil.Process().memory_info().vms + CAP
        resource.setrlimit(resource.RLIMIT_AS, (cap, resource.RLIM_INFINITY))
        for name, work in cases(home):
            started, said = time.process_time(), "accepted"
            try:
                work()
            except RecurgentError as error:
                said = f"{getattr(error, 'code', error.error_type)} {error}"
            print(json.dumps([name, time.process_time() - started, len(said), said[:200]]))


if __name__ == "__main__":
    main()
