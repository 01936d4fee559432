"""The one masker, which keeps secrets out of prompts, errors, the log and the program store."""

from __future__ import annotations

import binascii
import enum
import os
from collections.abc import Iterable
from typing import Any

from . import secret_names, secret_text
from .known_secrets import KnownSecrets
from .secret_names import Level, level
from .secret_text import Span

MASK = "[redacted]"

_KEY_VARIABLES = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "HF_TOKEN", "VOYAGE_API_KEY"),
    *("COHERE_API_KEY", "RECURGENT_EMBEDDINGS_KEY", "NOTION_TOKEN", "ASANA_TOKEN"),
)
# Local servers take placeholders such as "x" or "none", which are also parts of ordinary text.
_SHORTEST_KEY = 8
# Under a secret's name, a smaller number is a count or a choice, and a larger one is no PIN.
_NUMBERS = range(100, 10**100)
_SHORTEST_BINARY_KEY = 16
_SHORTEST_TOKEN = 20


class Redactor:
    """Masks secrets by their name, by their shape, and by having met them before.

    `keys` are secrets from the start. What it learns, it shares with its `parent`.
    """

    def __init__(self, *keys: str | None, parent: Redactor | None = None) -> None:
        given = (*keys, *map(os.environ.get, _KEY_VARIABLES), *(parent._keys if parent else ()))
        self._keys: set[str] = {key for key in given if key and len(key) >= _SHORTEST_KEY}
        self.known: KnownSecrets = parent.known if parent else KnownSecrets()
        #: The values of its agent's state that it has learned from, by key.
        self.state_seen: dict[str, Any] = {}

    def __call__(self, text: str) -> str:
        if self._keys:
            text = self.own_keys(text)
        # A short word, as most keys of dicts are, has no shape and gives no value a name.
        is_word = len(text) < _SHORTEST_TOKEN and text.isalnum()
        spans = [] if is_word else secret_text.by_shape(text) + secret_text.by_name(text)
        if self.known.values:
            spans += self.known.find(text)
        return _masked(text, spans) if spans else text

    def code(self, source: str) -> str:
        """Masks only what is surely a secret, because names prove little in a program."""
        source = self.own_keys(source)
        return _masked(source, [*secret_text.by_shape(source), *self.known.find(source, True)])

    def own_keys(self, text: str) -> str:
        """Masks only the keys that it was made with, for text that a program computes from."""
        for key in self._keys:
            text = text.replace(key, MASK)
        return text

    def data(self, data: bytes) -> bytes:
        return self(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def hides(self, value: Any, name: str = "") -> bool:
        """Whether the whole of this one value, which is no collection, is a secret."""
        if type(value) is int and self.known.values and value in _NUMBERS:
            return str(value) in self.known.values or _secret_in(value, name) is not None
        return _secret_in(value, name) is not None

    def learn(self, value: Any, name: str = "") -> None:
        """Remember one value if its name makes it a secret, or else the secrets that it quotes."""
        if (secret := _secret_in(value, name)) is not None:
            self.known.add(secret)
            if isinstance(value, bytes | bytearray):
                self.known.add(repr(bytes(value))[2:-1])
            if secret.lower().startswith(("bearer ", "basic ")):
                self.known.add(secret.partition(" ")[2])
        elif type(value) is str and (":" in value or "=" in value):
            for start, end in secret_text.by_shape(value) + secret_text.by_name(value):
                # A name in free text can mislead, and a mistake must not spread to other words.
                if secret_names.is_unlike_a_word(value[start:end]) or value[end : end + 1] == "@":
                    self.known.add(value[start:end])

    def tree(self, tree: Any, name: str = "") -> Any:
        """JSON data or a wire tree with its secrets masked. It is equal if it held none."""
        return _TreeMasker(self).mask(tree, name)


def redact_secrets(text: str) -> str:
    """Masks text that belongs to no agent."""
    return Redactor()(text)


def _secret_in(value: Any, name: str) -> str | None:
    """The value as text, if its name or its class says that it is a secret."""
    kind = type(value)
    if kind is not str and kind is not int and hasattr(kind, "get_secret_value"):
        return _secret_in(value.get_secret_value(), "secret") or ""
    if not level(name) or isinstance(value, bool | enum.Enum):
        return None
    if isinstance(value, bytes | bytearray):
        text = value.decode(errors="replace")
        if len(value) >= _SHORTEST_BINARY_KEY and "\ufffd" in text:
            return text
    elif kind is int:
        takes_numbers = level(name) in (Level.NUMERIC, Level.CERTAIN)
        return str(value) if takes_numbers and value in _NUMBERS else None
    elif isinstance(value, str) or kind.__name__ == "UUID":
        text = str(value)
    else:
        return None
    return text if secret_names.is_secret(text, name) else None


def _masked(text: str, spans: Iterable[Span]) -> str:
    parts, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            parts += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*parts, text[done:]])


class _TreeMasker:
    """Masks one tree. `sandbox/shared/wire.py` defines the tags."""

    def __init__(self, redact: Redactor) -> None:
        self._redact = redact
        #: Keys and many values repeat, so each text is scanned once.
        self._texts: dict[str, str] = {}

    def mask(self, tree: Any, name: str) -> Any:
        kind = type(tree)
        if kind is list or kind is tuple:
            items = [_plain(tree[0]), tree[1]] if len(tree) == 2 else tree
            return kind(map(self.mask, tree, secret_names.of_items(items, name)))
        if kind is dict:
            if type(tree.get("$")) is str and "v" in tree:
                return tree | {"v": self._payload(tree["$"], tree["v"], name)}
            return self._entries(tree, secret_names.of_mapping(tree, name))
        if kind is str:
            return MASK if level(name) and self._redact.hides(tree, name) else self._text(tree)
        return MASK if kind is int and self._redact.hides(tree, name) else tree

    def _text(self, text: str) -> str:
        masked = self._texts.get(text)
        if masked is None:
            masked = self._texts[text] = self._redact(text)
        return masked

    def _entries(self, entries: dict[Any, Any], name: str) -> dict[Any, Any]:
        masked: dict[Any, Any] = {}
        inherits = level(name)
        for key, item in entries.items():
            is_text = type(key) is str
            shown = self._text(key) if is_text else key
            if shown in masked:  # Two secret keys must not become one entry.
                shown = f"{shown} {len(masked)}"
            own = key if is_text and not inherits else secret_names.of_entry(key, name)
            masked[shown] = self.mask(item, own)
        return masked

    def _payload(self, tag: str, payload: Any, name: str) -> Any:
        match tag, payload:
            case (("bytes" | "bytearray"), str()) if (data := _decoded(payload)) is not None:
                masked = (
                    MASK.encode() if self._redact.hides(data, name) else self._redact.data(data)
                )
                encoded = binascii.b2a_base64(masked, newline=False).decode()
                return payload if masked == data else encoded
            case (("dict" | "ordereddict"), list()):
                return [self._pair(pair, name) for pair in payload]
            case "counter", list() if all(type(pair) is list for pair in payload):
                return [[self.mask(part, "") for part in pair] for pair in payload]
            case "defaultdict", [factory, pairs]:
                return [self.mask(factory, name), self._payload("dict", pairs, name)]
            case "secret", [title, _]:
                return [title, MASK]
            case "deque", [items, length]:
                return [self.mask(items, name), length]
            case "record", [title, family, *fields]:
                return [title, family, *(self.mask(part, name) for part in fields)]
            case (("enum" | "type" | "agent" | "range" | "timedelta"), _):
                return payload
            case (("tuple" | "set" | "frozenset" | "namespace" | "uuid"), _):
                return self.mask(payload, name)
        return self.mask(payload, "")

    def _pair(self, pair: Any, name: str) -> Any:
        match pair:
            case [key, item]:
                own = secret_names.of_entry(_plain(key), name)
                return [self.mask(key, ""), self.mask(item, own)]
        return self.mask(pair, name)


def _plain(key: Any) -> Any:
    """A key or a header's name, which may be bytes."""
    is_bytes = type(key) is dict and key.get("$") == "bytes" and type(key.get("v")) is str
    return _decoded(key["v"]) if is_bytes else key


def _decoded(text: str) -> bytes | None:
    try:
        return binascii.a2b_base64(text, strict_mode=True)
    except ValueError:
        return None
