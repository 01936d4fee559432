"""Spans, as the OpenTelemetry SDK exports them. Each case runs in a process of its own, because a
process can be given its tracer only once.
"""

import json
import os
import subprocess
import sys

import pytest

from fake_services import FakeModels

KEY = "opaque-credential-0123456789"
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
SCRIPT = f"""
import contextlib, json, sys
from recurgent import Agent
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

def look_up(word, password):
    with trace.get_tracer("app").start_as_current_span("query"):
        return word.upper()

agent = Agent("lead", model="served", base_url=sys.argv[1], api_key={KEY!r}, tools=[look_up])
for n in range(40):
    agent.double(n)
provider, exporter = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(export.SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
with trace.get_tracer("app").start_as_current_span("request"):
    agent.double(1)
    with contextlib.suppress(ValueError):
        agent.answer("marmalade", password="hunter2-x9Q7")
print(json.dumps([json.loads(span.to_json()) for span in exporter.get_finished_spans()]))
"""
PROGRAMS = [
    "def double(self, n):\n    return 2 * n",
    "def answer(self, word, password):\n"
    "    raise Refused(Agent.for_('clerk').find(word, password))",
    "def find(self, word, password):\n    return look_up(word, password)",
]


def spans(**environment):
    with FakeModels() as server:
        server.script(*PROGRAMS)
        command = [sys.executable, "-c", SCRIPT, server.url]
        done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_calls_children_tools_and_requests_are_spans_without_values():
    found = spans()
    names = {span["context"]["span_id"]: span["name"] for span in found}
    assert [(names.get(span["parent_id"]), span["name"]) for span in found] == [
        ("request", "invoke_agent lead"),
        ("invoke_agent lead", "chat served"),
        ("invoke_agent clerk", "chat served"),
        ("execute_tool look_up", "query"),
        ("invoke_agent clerk", "execute_tool look_up"),
        ("invoke_agent lead", "invoke_agent clerk"),
        ("request", "invoke_agent lead"),
        (None, "request"),
    ]
    chat, failed = found[1], found[-2]
    assert chat["kind"] == "SpanKind.CLIENT"
    assert chat["attributes"]["gen_ai.operation.name"] == "chat"
    assert chat["attributes"]["gen_ai.usage.input_tokens"] == 100
    assert failed["attributes"]["recurgent.method"] == "answer"
    assert (failed["attributes"]["error.type"], failed["status"]) == (
        "refused",
        {"status_code": "ERROR"},
    )
    assert "marmalade" not in json.dumps(found).lower()


def test_values_are_there_when_asked_for_but_never_secrets():
    found = spans(**{CAPTURE: "true"})
    assert "marmalade" in found[1]["attributes"]["gen_ai.input.messages"]
    assert found[4]["attributes"]["gen_ai.tool.call.result"] == '"MARMALADE"'
    assert found[5]["attributes"]["recurgent.result"] == '"MARMALADE"'
    assert "hunter2" not in json.dumps(found) and KEY not in json.dumps(found)


@pytest.mark.parametrize("opening", ["", "import opentelemetry.trace"])
def test_without_a_tracer_nothing_is_imported(opening):
    code = f"""{opening}
import sys
from recurgent import Agent, testing
before = set(sys.modules)
Agent("lead", provider=testing.ScriptedProvider({PROGRAMS[0]!r})).double(1)
print([name for name in set(sys.modules) - before if "opentelemetry" in name or "spans" in name])
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).stdout.strip() == b"[]"
