"""pydantic's secrets and URLs. Where pydantic is not loaded, as in a worker, they are stand-ins."""

from __future__ import annotations

import functools
import sys
from typing import Any
from urllib.parse import urlsplit

_SECRETS = ("SecretStr", "SecretBytes", "Secret")
_DEFAULT_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443, "ftp": 21}


class _Secret:
    """Stands in for a secret, and shows its value only on request."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def get_secret_value(self) -> Any:
        return self._value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Secret) and self._value == other._value

    def __hash__(self) -> int:
        return hash(self._value)

    def __len__(self) -> int:
        return len(self._value)

    def __str__(self) -> str:
        return "**********"

    def __repr__(self) -> str:
        return f"{type(self).__name__}('{self}')"


class _Url(str):
    """Stands in for a URL. It is the text, with the attributes that pydantic gives its parts."""

    def __getattr__(self, name: str) -> Any:
        if name not in (
            "scheme",
            "username",
            "password",
            "host",
            "port",
            "path",
            "query",
            "fragment",
        ):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        parts = urlsplit(str(self))
        found = getattr(parts, "hostname" if name == "host" else name)
        return found or (_DEFAULT_PORTS.get(parts.scheme) if name == "port" else None)

    def unicode_string(self) -> str:
        return str(self)


@functools.lru_cache(maxsize=2000)
def _name_of(kind: type) -> str | None:
    if issubclass(kind, _Secret | _Url):
        return kind.__name__
    names = (base.__name__ for base in kind.__mro__ if str(base.__module__).startswith("pydantic"))
    return next((name for name in names if name in _SECRETS or _is_address(name)), None)


def name_of(value: Any) -> str | None:
    """The name of the value's class in pydantic, if it is a secret or an address."""
    return _name_of(type(value))  # type: ignore[arg-type]


def _is_address(name: str) -> bool:
    return name[0] != "_" and name.endswith(("Url", "Dsn", "NameEmail"))


def take_apart(value: Any) -> tuple[str, list[Any]]:
    name = name_of(value)
    return (
        ("secret", [name, value.get_secret_value()])
        if name in _SECRETS
        else ("url", [name, str(value)])
    )


def build(tag: str, name: str, content: Any) -> Any:
    if not (name in _SECRETS if tag == "secret" else _is_address(name) and type(content) is str):
        raise ValueError(f"this is no {tag}")
    module = sys.modules.get("pydantic.types" if tag == "secret" else "pydantic.networks")
    if not isinstance(kind := vars(module).get(name) if module else None, type):
        return _stand_in(name)(content)
    if name == "NameEmail":
        return kind(*(part.strip('"') for part in content.removesuffix(">").rsplit(" <", 1)))
    return kind(content)


@functools.lru_cache(maxsize=100)
def _stand_in(name: str) -> type:
    return type(name, (_Secret if name in _SECRETS else _Url,), {})
