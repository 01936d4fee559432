"""McpServer against a scripted HTTP server, which does what the official SDK's never would."""

import email.utils
import inspect
import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

import recurgent
from fake_services import FakeModels, Say, send, serving
from recurgent import Agent, ExecutionError, McpServer
from recurgent.tools.mcp_client.parameters import as_one_object, identifiers

TEXT, READS = {"type": "string"}, {"readOnlyHint": True}
PLAIN = [
    {"name": "look", "inputSchema": {"type": "object", "properties": {}}, "annotations": READS},
    {"name": "buy", "inputSchema": {"type": "object", "properties": {}}},
]


class Scripted:
    """Its tools give their arguments back. `failures` are used up by calls, one each."""

    def __init__(self):
        self.pages, self.failures, self.calls = {None: (PLAIN, None)}, [], []
        self.sessions, self.lost, self.status_if_lost = 0, 0, 404

    def __call__(self, handler):
        if handler.command != "POST":
            return send(handler, b"", 405)
        message = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        method, given = message["method"], message.get("params") or {}

        def answer(status=200, **headers):
            def reply(**part):
                body = json.dumps({"jsonrpc": "2.0", "id": message.get("id"), **part}).encode()
                send(handler, body, status, {"Content-Type": "application/json"} | headers)

            return reply

        if "id" not in message:
            return send(handler, b"", 202)
        if method == "initialize":
            self.sessions += 1
            hello = {"capabilities": {"tools": {}}, "serverInfo": {"name": "x", "version": "1"}}
            hello["protocolVersion"] = "2025-06-18"
            return answer(**{"Mcp-Session-Id": str(self.sessions)})(result=hello)
        if int(handler.headers.get("Mcp-Session-Id", 999)) <= self.lost:
            return answer(self.status_if_lost)(error={"code": -32000, "message": "Unknown."})
        if method == "tools/list" and given.get("cursor") in self.pages:
            listed, cursor = self.pages[given.get("cursor")]
            return answer()(result={"tools": listed, "nextCursor": cursor})
        if method != "tools/call":
            return answer()(error={"code": -32601, "message": "No such thing."})
        self.calls.append(time.monotonic())
        match self.failures.pop(0) if self.failures else None:
            case dict(error):
                return answer()(error=error)
            case (status, headers):
                return send(handler, b"no", status, headers)
        text = json.dumps(given.get("arguments"))
        return answer()(result={"content": [{"type": "text", "text": text}]})


@pytest.fixture
def other():
    with serving(scripted := Scripted()) as url, McpServer(url, timeout=5) as scripted.client:
        scripted.tools = lambda: {it.name: it.call for it in scripted.client.as_host_tools()}
        yield scripted


@pytest.mark.parametrize("name", ["look", "buy"])
@pytest.mark.parametrize(
    "error", [{"code": -32000, "message": "Sold out"}, {"code": -32602, "message": "No session 7"}]
)
def test_a_healthy_servers_error_is_the_tools_error(other, name, error):
    other.failures.append(error)
    with pytest.raises(ExecutionError, match=rf"could not run {name}: {error['message']}\.$"):
        other.tools()[name]()
    assert (other.tools()[name](), other.sessions, len(other.calls)) == ("{}", 1, 2)


@pytest.mark.parametrize("name", ["look", "buy"])
@pytest.mark.parametrize("status", [404, 400])
def test_a_lost_session_is_started_again(other, name, status):
    function = other.tools()[name]
    other.lost, other.status_if_lost = 1, status
    assert (function(), other.sessions, len(other.calls)) == ("{}", 2, 1)


@pytest.mark.parametrize(
    ("name", "status", "tries", "retriable", "said"),
    [
        ("look", 401, 1, False, "check `token`"),
        ("buy", 403, 1, False, "check `token`"),
        ("buy", 429, 3, True, "Too Many Requests"),
        ("look", 503, 3, True, "Service Unavailable"),
        ("buy", 502, 1, False, "may have taken effect"),
    ],
)
def test_an_http_status_is_named(other, name, status, tries, retriable, said):
    other.failures += [(status, {})] * 3
    with pytest.raises(ExecutionError, match=f"HTTP {status}.*{said}") as failure:
        other.tools()[name]()
    assert (failure.value.retriable, len(other.calls), other.sessions) == (retriable, tries, 1)


@pytest.mark.parametrize(("status", "is_date"), [(429, False), (503, True)])
def test_retry_after_is_honoured(other, status, is_date):
    function = other.tools()["buy"]
    delay = email.utils.formatdate(time.time() + 3, usegmt=True) if is_date else "1"
    other.failures.append((status, {"Retry-After": delay}))
    assert function() == "{}"
    assert other.calls[1] - other.calls[0] >= 1


def test_a_longer_wait_than_the_time_limit_is_an_error_for_later_calls_too(other):
    other.failures.append((429, {"Retry-After": "120"}))
    for _ in range(2):
        with pytest.raises(ExecutionError, match=r"HTTP 429.*again in 1[12]\d seconds") as failure:
            other.tools()["look"]()
        assert (failure.value.retriable, len(other.calls)) == (True, 1)


@pytest.mark.parametrize(
    "pages",
    [
        {None: (PLAIN[:1], ""), "": (PLAIN[1:], None)},
        {None: (PLAIN, ""), "": (PLAIN, "")},
        {None: (PLAIN, "")},
    ],
)
def test_an_empty_cursor_loses_no_tool(other, pages):
    other.pages = pages
    assert [*other.tools()] == ["look", "buy"]


def alternative(name):
    return {"properties": {name: TEXT, "kind": {"const": name}}, "required": ["kind", name]}


SCHEMAS = {
    "either": {
        "oneOf": [alternative("id"), {"$ref": "#/$defs/B"}],
        "$defs": {"B": alternative("url")},
    },
    "both": {"allOf": [alternative("id"), {"properties": {"max-age": TEXT, "max_age": TEXT}}]},
    "any-text": {"additionalProperties": TEXT},
    "any_text": {"additionalProperties": {}},
    "ask": {},
}


@pytest.fixture
def odd(other):
    listed = [
        {"name": name, "inputSchema": {"type": "object"} | it} for name, it in SCHEMAS.items()
    ]
    other.pages = {None: (listed, None)}
    return other


def test_every_tool_is_callable_whatever_its_schema(odd, scripted):
    calls = "either('url', url='u'), both(kind='id', id='1', max_age='a', max_age_='b')"
    calls += ", any_text_(a='1'), any_text(b=2), ask_(c=3)"
    agent, provider = scripted(f"def go(self):\n    return [{calls}]", tools=[odd.client])
    assert [*map(json.loads, agent.go())] == [
        {"kind": "url", "url": "u"},
        {"kind": "id", "id": "1", "max_age": "a", "max-age": "b"},
        *({"a": "1"}, {"b": 2}, {"c": 3}),
    ]
    assert "Give kind and id, or kind and url." in provider.requests[0].user_prompt
    assert str(inspect.signature(odd.tools()["any_text_"])) == "(**more: str)"


def test_a_model_can_call_them_itself(odd):
    with FakeModels() as models:
        models.script(Say(calls=[("both", {"kind": "id", "id": "1", "max-age": "b"})]), "Done.")
        agent = Agent("lead", model="served", base_url=models.url, tools=[odd.client])
        recurgent.ask(agent, "Go.", tools=True)
    assert "oneOf" not in json.dumps(models.requests[0].body["tools"])
    assert json.loads(json.loads(models.requests[1].prompt)["result"])["max-age"] == "b"


WORDS = "properties required oneOf allOf anyOf additionalProperties $ref $defs a-b a_b class"
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.sampled_from([*WORDS.split(), "#/$defs/a_b"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(WORDS.split()), inner),
    max_leaves=15,
)


@given(st.dictionaries(st.sampled_from(WORDS.split()), ANYTHING))
def test_any_schema_gives_distinct_parameters(schema):
    merged = as_one_object(schema)
    names = identifiers(merged["properties"])
    assert {*merged["required"]} <= names.keys() == merged["properties"].keys()
    assert len({*names.values()}) == len(names) and all(map(str.isidentifier, names.values()))


def test_a_field_whose_name_python_would_read_otherwise_reaches_the_server(other, scripted):
    fields = {"area_m²": TEXT, "\N{MICRO SIGN}g": TEXT}
    schema = {"type": "object", "properties": fields}
    other.pages[None] = [{"name": "weigh", "inputSchema": schema}], None
    code = "def go(self):\n    return weigh(area_m2='a', \N{MICRO SIGN}g='b')"
    agent, _ = scripted(code, tools=[other.client])
    assert json.loads(agent.go()) == dict(zip(fields, "ab", strict=True))
