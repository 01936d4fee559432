"""What every provider takes and gives."""

from __future__ import annotations

import abc
import contextlib
import json
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any

Schema = dict[str, Any]

#: The SDKs insist on a key, even for a server that takes none.
NO_KEY = "none"

CODE_SCHEMA: Schema = {
    "type": "object",
    "properties": {"code": {"type": "string"}},
    "required": ["code"],
    "additionalProperties": False,
}


class ProviderError(Exception):
    """A request brought no usable reply. `retriable` says whether another try might."""

    def __init__(self, message: str, retriable: bool = False) -> None:
        super().__init__(message)
        self.retriable = retriable


class ToolsRefused(ProviderError):
    """The server, or its model, takes no tools."""


@dataclass(frozen=True)
class ToolSpec:
    """A tool as a model is told of it."""

    name: str
    description: str
    schema: Schema


@dataclass(frozen=True)
class ToolCall:
    """A model's request to run a tool."""

    id: str
    name: str
    #: JSON as the model wrote it, which may be malformed.
    arguments: str


@dataclass(frozen=True)
class ToolResult:
    """What a tool call gave, as text for the model."""

    call: ToolCall
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Citation:
    """A passage of a web page on which a reply relies."""

    url: str
    title: str
    quote: str


@dataclass(frozen=True)
class Searching:
    """What the service's own web search did for one reply."""

    searches: int = 0
    citations: tuple[Citation, ...] = ()
    #: The codes of the searches that failed.
    errors: tuple[str, ...] = ()
    #: The reply is unfinished. It goes on when it is sent back as an Exchange with no results.
    is_paused: bool = False


@dataclass(frozen=True)
class Exchange:
    """A reply that called tools, and what they gave."""

    reply: Reply
    results: tuple[ToolResult, ...]


@dataclass(frozen=True, kw_only=True)
class Request:
    """One request to a model, in terms that no service dictates."""

    model: str
    system: str
    prompt: str
    #: The reply is JSON that fits this; a bare string may come unquoted. None asks for free text.
    schema: Schema | None = None
    #: Worked examples, as earlier pairs of prompt and reply.
    examples: tuple[tuple[str, str], ...] = ()
    #: A multiple of the provider's usual limit on the length of a reply.
    room: int = 1
    seconds: float = 300
    #: Sent only to models that take one.
    temperature: float | None = None
    #: For providers that say `calls_tools`. The model chooses whether to call any.
    tools: tuple[ToolSpec, ...] = ()
    #: What has followed the prompt. Services reject a conversation whose earlier part changed.
    exchanges: tuple[Exchange, ...] = ()
    #: How often the service may search the web for this reply. Only Anthropic's can.
    web_searches: int = 0
    #: 0 for a first try, and another number for each request that must bring another reply.
    sample: int = 0
    #: Told all the text so far as more of it arrives, by the providers that can stream.
    on_text: Callable[[str], None] | None = None
    #: Set once nobody waits for the reply.
    abandoned: threading.Event = field(default_factory=threading.Event, compare=False)
    #: Whether it is a part of long work, which a rate limit should delay and not end.
    is_one_of_many: bool = False

    # Only providers that are `small` heed the fields below.

    #: How the reply must begin.
    prefill: str = ""
    #: The prompt explains the schema already, so it need only be enforced.
    schema_is_explained: bool = False
    #: Asked after each token whether the text so far is enough.
    enough: Callable[[str], bool] = lambda text: False

    def turns(self) -> list[Any]:
        texts = [*(text for pair in self.examples for text in pair), self.prompt]
        return [
            {"role": "assistant" if index % 2 else "user", "content": text}
            for index, text in enumerate(texts)
        ]


@dataclass(frozen=True, kw_only=True)
class Reply:
    """A model's answer to one request, with what it cost."""

    text: str
    #: All of them, cached or not.
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = None
    #: The limit that cut the reply short, in words, if one did.
    cut_at: str | None = None
    #: Why the model declined, if it did. The tokens were spent all the same.
    refusal: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    #: The reply in the service's own form, thinking included, to be sent back unchanged.
    verbatim: tuple[Any, ...] = ()
    searching: Searching = Searching()

    def __post_init__(self) -> None:
        # The SDKs pass on whatever a server sends, whichever type they declare for it.
        counts = (self.input_tokens, self.output_tokens, self.searching.searches)
        if not all(isinstance(count, int) and 0 <= count < 2**32 for count in counts):
            raise ValueError("its usage is not a count")
        parts = (*self.tool_calls, *self.searching.citations)
        texts = [self.text, *self.searching.errors, *(v for p in parts for v in vars(p).values())]
        if not all(isinstance(text, str) for text in [*texts, self.refusal or ""]):
            raise ValueError("its text, its refusal, a tool call or a citation is malformed")


class Provider(abc.ABC):
    """A model service. A subclass needs only `complete`."""

    #: Whether its models do better completing worked examples than following instructions.
    small = False
    #: How many samples of one request `draw` can take side by side.
    draws_at_once = 1

    @abc.abstractmethod
    def complete(self, request: Request) -> Reply:
        """Send one request. Raises ProviderError."""

    def draw(self, request: Request, count: int) -> list[Reply]:
        """From one to `count` replies to one request. `count` is within `draws_at_once`."""
        return [self.complete(request) for _ in range(count)]

    def calls_tools(self, model: str) -> bool:
        """Whether a request for this model may have `tools`."""
        return False

    def knows_price(self, model: str) -> bool:
        """Whether this model's replies will have `usd`, as far as can be told beforehand."""
        return True

    def generate_code(
        self, model: str, system_prompt: str, user_prompt: str, tool_schema: Schema
    ) -> str:
        """The protocol of custom providers, so that one of those can wrap a built-in one."""
        request = Request(model=model, system=system_prompt, prompt=user_prompt, schema=tool_schema)
        reply = self.complete(request)
        if reply.refusal:
            raise ProviderError(f"{model} declined: {reply.refusal}")
        if reply.cut_at:
            raise ProviderError(f"The reply of {model} was cut off at {reply.cut_at}.")
        return field_of(reply.text, "code") if tool_schema == CODE_SCHEMA else reply.text


def field_of(text: str, name: str) -> str:
    """The text in one field of a JSON object, or all of `text` if it is no such object."""
    try:
        value = json.loads(text, strict=False)[name]
    except (ValueError, LookupError, TypeError, RecursionError):
        return text
    return value if isinstance(value, str) else text


def price(
    model: str, input_tokens: int, output_tokens: int, cache_reads: int = 0, cache_writes: int = 0
) -> float | None:
    """An estimate from the price list that genai-prices bundles; None for a model not on it."""
    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=cache_reads,
        cache_write_tokens=cache_writes,
    )
    try:
        return float(genai_prices.calc_price(usage, model).total_price)
    except (LookupError, ValueError):
        return None


def is_exit_handler() -> bool:
    """Whether this code runs for `atexit`, by when the main thread counts as ended."""
    return (
        threading.current_thread() is threading.main_thread()
        and not threading.main_thread().is_alive()
    )


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that a response asks its client to wait, if it does."""
    import email.utils

    said = headers.get("retry-after", "")
    with contextlib.suppress(ValueError):
        return max(0, float(headers.get("retry-after-ms", "")) / 1000)
    with contextlib.suppress(ValueError):
        return max(0, float(said))
    with contextlib.suppress(ValueError, OverflowError):
        then = email.utils.parsedate_to_datetime(said)  # HTTP's dates are in UTC, named or not.
        return max(0, then.replace(tzinfo=then.tzinfo or UTC).timestamp() - time.time())
    return None
