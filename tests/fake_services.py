"""Loopback servers for tests: a scripted stand-in for the three model APIs, and a plain one."""

import contextlib
import json
import re
import selectors
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from recurgent.testing import ScriptedRequest


@contextlib.contextmanager
def serving(respond):
    """Yields the URL of a server on 127.0.0.1 that gives each request's handler to `respond`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with contextlib.suppress(ConnectionError):  # The client may have given up.
                respond(self)

        do_POST = do_HEAD = do_GET

        def log_message(self, *args):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 256

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def send(handler, body=b"", status=200, headers=()):
    """Answer with bytes as they are, or with anything else as JSON."""
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    handler.send_response(status)
    usual = {"Content-Type": "application/json", "Content-Length": len(body)}
    for name, value in (usual | dict(headers)).items():
        if value is not None:
            handler.send_header(name, str(value))
    handler.end_headers()
    if handler.command != "HEAD":
        handler.wfile.write(body)


@dataclass
class Say:
    """A reply in the form of whichever API was called. A program is put in its JSON if asked."""

    text: str = ""
    stop: str = "end"  # Or "cut", "refusal", "filter", or a stop reason as the API spells it.
    thinking: str | None = None
    input_tokens: int = 100  # Includes the cached ones.
    cached_tokens: int = 0
    output_tokens: int = 20
    verbatim: bool = False
    calls: tuple = ()  # Of tools, each as (name, arguments). Text stands for arguments as written.
    between: object = None  # Called with the number of each streamed piece, before it is sent.
    searches: tuple = ()  # Anthropic's own, each as the (url, title) found, or as an error code.

    def numbered_calls(self):
        for index, (name, given) in enumerate(self.calls):
            yield f"call_{index}", name, given if isinstance(given, str) else json.dumps(given)


@dataclass
class Fail:
    status: int
    message: str = "scripted failure"
    headers: dict = field(default_factory=lambda: {"retry-after-ms": 1})


@dataclass
class Raw:
    body: object
    headers: dict = field(default_factory=dict)


@dataclass
class Events:
    """A stream of exactly these events."""

    events: list


class Stall:
    """No answer for as long as the server lives, or until the client hangs up."""

    def __init__(self):
        self.hung_up = threading.Event()


@dataclass
class Received:
    api: str  # "messages", "responses" or "completions"
    headers: dict
    body: dict

    @property
    def schema(self):
        holder = self.body.get("output_config") or self.body.get("text") or {}
        chat = self.body.get("response_format", {}).get("json_schema", {})
        return holder.get("format", chat).get("schema")

    @property
    def system(self):
        if self.api == "messages":
            return self.body["system"][0]["text"]
        return self.body.get("instructions") or self.body["messages"][0]["content"]

    @property
    def prompt(self):
        return (self.body.get("input") or self.body["messages"])[-1]["content"]

    @property
    def limit(self):
        return self.body.get("max_tokens") or self.body.get("max_output_tokens")

    @property
    def method(self):
        """The method that is to be written or judged; None for an `ask`."""
        return ScriptedRequest("", "", self.prompt, {}).method


class FakeModels:
    """Anthropic Messages, OpenAI Responses and Chat Completions, on scripted replies.

        with FakeModels() as server:
            server.script("def add(self, x): ...", Fail(429), Say("...", stop="cut"))
            Agent("calculator", base_url=server.url, model="any")

    A reply is text, a Say, Fail, Raw, Events or Stall, or a function from the Received to one.
    The last one is repeated.
    """

    def __init__(self):
        self.requests = []
        self._replies = [Fail(400, "nothing is scripted")]
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        # Clients are shared by URL and ports are reused, so each server has a path of its own.
        self.url = f"{self._stack.enter_context(serving(self._respond))}/{uuid.uuid4().hex}"
        return self

    def __exit__(self, *error):
        self._closed.set()
        self._stack.close()

    def script(self, *replies):
        self._replies = list(replies)

    def _respond(self, handler):
        body = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in handler.headers.items()}
        request = Received(handler.path.rpartition("/")[2], headers, body)
        with self._lock:
            self.requests.append(request)
            reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        reply = reply(request) if callable(reply) else reply
        if isinstance(reply, Stall):
            # `select.select` refuses a descriptor above 1023, which a long run of tests reaches.
            with selectors.DefaultSelector() as selector:
                selector.register(handler.connection, selectors.EVENT_READ)
                while not self._closed.is_set():
                    if selector.select(0.02):
                        reply.hung_up.set()
                        break
        elif isinstance(reply, Events):
            send_events(handler, reply.events)
        elif isinstance(reply, Raw):
            send(handler, reply.body, headers=reply.headers)
        elif isinstance(reply, Fail):
            error = {"type": "error", "error": {"type": "api_error", "message": reply.message}}
            send(handler, error, reply.status, reply.headers)
        else:
            say = Say(reply) if isinstance(reply, str) else reply
            if body.get("stream"):
                send_events(handler, events_for(request, say))
            else:
                send(handler, body_for(request, say))


def send_events(handler, events):
    send(handler, headers={"Content-Type": "text/event-stream", "Content-Length": None})
    for event in events:
        name = f"event: {event['type']}\n" if "type" in event else ""
        handler.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())


def events_for(request, say):
    """The reply as the API streams it, a word at a time."""

    def pieces(text):
        for number, piece in enumerate(re.findall(r"\s*\S+|\s+", text or "")):
            if say.between:
                say.between(number)
            yield piece

    form = {"messages": _message_events, "responses": _response_events, "completions": _chunks}
    return form[request.api](body_for(request, say), pieces)


def _message_events(body, pieces):
    ending = {name: body[name] for name in ("stop_reason", "stop_details")}
    start = body | {"content": [], **dict.fromkeys(ending)}
    yield {"type": "message_start", "message": start}
    for index, block in enumerate(body["content"]):
        empty, deltas = {}, []
        if block["type"] == "text":
            empty = {"text": ""}
            deltas = ({"type": "text_delta", "text": it} for it in pieces(block["text"]))
        elif "input" in block:
            empty = {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": it} for it in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": ending, "usage": body["usage"]}
    yield {"type": "message_stop"}


def _response_events(body, pieces):
    for index, item in enumerate(body["output"]):
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        for part in item.get("content", ()):
            for piece in pieces(part.get("text")):
                yield {"type": "response.output_text.delta", "output_index": index, "delta": piece}
    yield {"type": f"response.{body['status']}", "response": body}


def _chunks(body, pieces):
    [choice] = body["choices"]
    for piece in pieces(choice["message"]["content"]):
        yield {"choices": [{"index": 0, "delta": {"content": piece}}]}
    last = {"refusal": choice["message"].get("refusal")}
    yield {"choices": [{"index": 0, "delta": last, "finish_reason": choice["finish_reason"]}]}
    yield {"choices": [], "usage": body["usage"]}


def body_for(request, say):
    wants_code = [*(request.schema or {}).get("properties", ())] == ["code"]
    wrap = wants_code and not say.verbatim and say.stop != "refusal"
    text = json.dumps({"code": say.text}) if wrap else say.text
    form = {"messages": _message, "responses": _response, "completions": _completion}
    return {"id": "1", "model": request.body["model"], **form[request.api](say, text)}


def _message(say, text):
    stops = {"end": "end_turn", "cut": "max_tokens", "filter": "refusal"}
    thinking = [{"type": "thinking", "thinking": say.thinking, "signature": "s"}]
    refused = say.stop == "refusal"
    calls = [
        {"type": "tool_use", "id": id, "name": name, "input": json.loads(arguments)}
        for id, name, arguments in say.numbered_calls()
    ]
    stops["end"] = "tool_use" if calls else "end_turn"
    searches, citations = _web_searches(say)
    said = {"type": "text", "text": text} | ({"citations": citations} if citations else {})
    return {
        "type": "message",
        "role": "assistant",
        "content": [*(thinking if say.thinking else []), *searches, said, *calls],
        "stop_reason": stops.get(say.stop, say.stop),
        "stop_details": {"type": "refusal", "explanation": text} if refused else None,
        "usage": {
            "input_tokens": say.input_tokens - say.cached_tokens,
            "cache_read_input_tokens": say.cached_tokens,
            "output_tokens": say.output_tokens,
            "server_tool_use": {"web_search_requests": len(citations), "web_fetch_requests": 0},
        },
    }


def _web_searches(say):
    """The blocks of each search, and a citation of each page that was found."""
    blocks, citations = [], []
    for index, found in enumerate(say.searches):
        id, result = (
            f"search_{index}",
            {"type": "web_search_tool_result_error", "error_code": found},
        )
        if not isinstance(found, str):
            page = {"url": found[0], "title": found[1]}
            result = [{"type": "web_search_result", "encrypted_content": "sealed", **page}]
            place = {"type": "web_search_result_location", "encrypted_index": "sealed"}
            citations.append({**place, **page, "cited_text": f"From {found[1]}"})
        blocks += [
            {"type": "server_tool_use", "id": id, "name": "web_search", "input": {"query": "q"}},
            {"type": "web_search_tool_result", "tool_use_id": id, "content": result},
        ]
    return blocks, citations


def _response(say, text):
    reason = {"cut": "max_output_tokens", "filter": "content_filter"}.get(say.stop)
    status = "completed" if say.stop in ("end", "refusal") else say.stop
    part = {"type": "output_text", "text": text, "annotations": []}
    part = {"type": "refusal", "refusal": text} if say.stop == "refusal" else part
    summary = [{"type": "summary_text", "text": say.thinking}]
    return {
        "object": "response",
        "status": "incomplete" if reason else status,
        "incomplete_details": reason and {"reason": reason},
        "output": [
            *([{"type": "reasoning", "id": "r", "summary": summary}] if say.thinking else []),
            {"type": "message", "id": "m", "role": "assistant", "content": [part]},
            *(
                {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}
                for id, name, arguments in say.numbered_calls()
            ),
        ],
        "usage": {
            "input_tokens": say.input_tokens,
            "input_tokens_details": {"cached_tokens": say.cached_tokens},
            "output_tokens": say.output_tokens,
        },
    }


def _completion(say, text):
    stops = {"end": "stop", "refusal": "stop", "cut": "length", "filter": "content_filter"}
    content = f"<think>{say.thinking}</think>\n{text}" if say.thinking else text
    message = {"content": None, "refusal": text} if say.stop == "refusal" else {"content": content}
    if say.calls:
        stops["end"] = "tool_calls"
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for id, name, arguments in say.numbered_calls()
        ]
    choice = {"index": 0, "message": {"role": "assistant", **message}}
    return {
        "object": "chat.completion",
        "choices": [choice | {"finish_reason": stops.get(say.stop, say.stop)}],
        "usage": {"prompt_tokens": say.input_tokens, "completion_tokens": say.output_tokens},
    }
