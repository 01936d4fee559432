"""One of several processes on a home: `python -m stress.writer NAME AGENT_ID ROUNDS [FILE_SIZE]`.

It prints each write once that has been acknowledged, and each refusal.
"""

import os
import resource
import sys

from recurgent import Agent, RecurgentError, tools
from recurgent.testing import ScriptedProvider
from recurgent.tools import context

ADD = "def add(self, amount):\n    self.total += amount\n    return self.total\n"
PADDING = " Fired to cone six." * 20


def settings(method="add"):
    return {"provider": ScriptedProvider({method: ADD.replace("add", method)})}


def run_program(mark):
    assert getattr(Agent("till", **settings(mark)).remember(total=1), mark)(2) == 3


def writes(mark, agent_id):
    text = mark + PADDING
    yield "program", lambda: run_program(mark)
    for kind, name, arguments in [
        ("agent", "call-agent", {"agent_id": agent_id, "method": "add", "args": [1]}),
        ("thought", "think", {"content": text}),
        ("note", "write_note", {"title": mark, "content": text}),
        ("line", "edit_note", {"identifier": "Shared", "operation": "append", "content": text}),
        ("fact", "thoth_remember_fact", {"text": f"{mark}\n{PADDING}"}),
        ("episode", "thoth_episode_append", {"kind": "query_issued", "text": text}),
    ]:
        yield kind, lambda name=name, arguments=arguments: tools.call(name, arguments)


def main(name, agent_id, rounds, file_size=None):
    if file_size:
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(file_size), int(file_size)))
    with context.within(context.Context(settings())):
        for number in range(int(rounds)):
            mark = f"{name}n{number}x"
            for kind, write in writes(mark, agent_id):
                said = f"{kind} {mark}"
                try:
                    write()
                except RecurgentError as error:
                    if (code := getattr(error, "code", None)) != "SAVED_NOT_INDEXED":
                        said = f"refused {kind} {code} {error!a}"
                os.write(1, f"{said}\n".encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
