"""How an export reaches its agent's model: with the same name and address, and never the key."""

from __future__ import annotations

import ast
import dataclasses
import os
import re
from typing import Any
from urllib.parse import unquote_plus, urlsplit, urlunsplit

import recurgent_providers

from ..errors import UsageError
from ..settings import Budget, Settings
from ..signatures.previews import cut
from ..storage import secret_names
from ..storage.redaction import Redactor
from .definitions import Definition

#: These are written in a way of their own, or concern the exporting process or the caller alone.
_NOT_COPIED = frozenset(
    {"model", "provider", "base_url", "api_key", "project", "tools", "deliverable", "tolerant"}
    | {"smart_setters", "verbose", "debug", "keep"}
)
_SECRET_PARAMETERS = re.compile("key|sig|code|auth|token|secret|pass|cred", re.IGNORECASE)
#: Under this key, the settings name the variable that gave a vendor's API another address.
_GATEWAY = "gateway"

_AGENT = '''\
def _agent(kind=recurgent.Agent, **more):
    """An agent in the role of the exported one, with its model."""
    settings = {{"tolerant": False, **SETTINGS, **more}}
{checks}    return kind({role!r}, **settings)'''
_NEEDS_PROVIDER = """\
    if settings["provider"] is None:
        raise recurgent.UsageError(
            "The agent had a provider object, which could not be exported. "
            "Set SETTINGS['provider'] in the exported module to one."
        )
"""
_OTHER_SERVER = """\
    given = os.environ.get("RECURGENT_BASE_URL", "").strip()
    if _server(given) not in (None, _server(settings["base_url"])):
        settings.setdefault("api_key", False)  # RECURGENT_API_KEY is meant for that other server.
"""
_CREDENTIALS = """\
    elif given and settings["base_url"] == {url!r}:
        settings["base_url"] = given  # It may have the credentials that were not exported.
"""
_VENDORS_KEY = """\
    if _server(os.environ.get({variable!r}, "").strip()) == _server(settings["base_url"]):
        settings["base_url"] = False  # The variable leads there, and so does the vendor's key.
"""
_SERVER = '''\
def _server(url):
    """An address without its credentials. None if there is no address."""
    parts = urllib.parse.urlsplit(url or "")
    host = parts.netloc.rpartition("@")[2]
    return (parts.scheme, host, parts.path.rstrip("/")) if host else None'''
_ASK = """\
def ask(prompt, returns=str):
    return recurgent.ask(_agent(), str(prompt), returns)"""
_DELEGATE = """\
def _delegate(role, **settings):
    return _agent().delegate(role, **settings)"""
_JUDGED = '''\
def _judged(method):
    """The model answers each call, and is shown the arguments and the state."""
    judge = type("Judge", (recurgent.Agent,), {{method.__name__: recurgent.judge(method)}})

    @functools.wraps(method)
    def call(self, /, *args, **kwargs):
        state = {{key: value for key, value in vars(self).items() if not key.startswith("_")}}
        agent = _agent(judge{deliverable}).remember(**state)
        return getattr(agent, method.__name__)(*args, **kwargs)

    return call'''


def require_no_tools(code: str) -> None:
    """An export's agent has no tools, so its model would answer without looking anything up."""
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Call(
                ast.Name("ask") | ast.Attribute(ast.Name("recurgent"), "ask"), _, given
            ) if any(keyword.arg == "tools" for keyword in given):
                raise UsageError(
                    f"`{cut(ast.unparse(node), 100)}` cannot be exported, because only an agent "
                    'has tools for a model to call. Keep the agent, with frozen="code".'
                )


def kept_settings(settings: Settings) -> dict[str, Any]:
    """The model and its address wherever they came from, and all that was given by keyword."""
    ambient = Settings.resolve({}, needed=())
    given = {
        name: _plain(value)
        for name, value in vars(settings).items()
        if name not in _NOT_COPIED and value != getattr(ambient, name)
    }
    # A frozen agent is a way to export without a model, and says nothing of where the export runs.
    if isinstance(given.get("frozen"), bool):
        del given["frozen"]
    return _route(settings) | given


def _route(settings: Settings) -> dict[str, Any]:
    if not isinstance(settings.provider, str | None):
        return {"provider": None, "model": settings.model or "custom", "base_url": False}
    try:
        service, model = recurgent_providers.choose(
            settings.provider, settings.model, settings.base_url
        )
    except recurgent_providers.ProviderError as error:
        raise UsageError(str(error)) from None
    provider = "openai" if service == "compatible" else service
    route: dict[str, Any] = {"provider": provider, "model": model, "base_url": False}
    variable = f"{service.upper()}_BASE_URL"
    if service == "local":
        return route
    if settings.base_url:
        route["base_url"] = _without_secrets(settings.base_url)
        # A server that needed no key must not get the one that is at hand where the export runs.
        return route if settings.api_key else route | {"api_key": False}
    if gateway := os.environ.get(variable, "").strip():
        return route | {"base_url": _without_secrets(gateway), _GATEWAY: variable}
    return route


def _without_secrets(url: str) -> str:
    def is_public(pair: str) -> bool:
        name, _, value = map(unquote_plus, pair.partition("="))
        is_opaque = len(value or name) >= 16 and secret_names.is_unlike_a_word(value or name)
        return not (_SECRET_PARAMETERS.search(name) or is_opaque or Redactor()(pair) != pair)

    parts = urlsplit(url)
    query = "&".join(filter(is_public, parts.query.split("&")))
    return urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path, query, ""))


def _plain(value: Any) -> Any:
    if isinstance(value, Budget):
        limits = dataclasses.asdict(value)
        given = {"usd": value.gives_usd, "model_calls": value.gives_model_calls}
        return {k: min(v, 10**15) for k, v in limits.items() if given.get(k, True)}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return False if value is None else [*value] if isinstance(value, tuple) else value


def definitions(
    role: str, settings: dict[str, Any], has_deliverable: bool
) -> dict[str, Definition]:
    """The helpers of an export that asks, judges or delegates, by name."""
    settings, checks = dict(settings), _OTHER_SERVER
    variable = settings.pop(_GATEWAY, None)
    if settings["provider"] is None:
        checks = _NEEDS_PROVIDER
    elif settings["provider"] == "local":
        checks = ""
    elif settings["base_url"]:
        checks += _CREDENTIALS.format(url=settings["base_url"])
        checks += _VENDORS_KEY.format(variable=variable) if variable else ""
    lines = "".join(f"    {name!r}: {value!r},\n" for name, value in settings.items())
    texts = {
        "SETTINGS": f"# The agent's settings. A key is never exported.\nSETTINGS = {{\n{lines}}}",
        "_agent": _AGENT.format(role=role, checks=checks),
        "_server": _SERVER,
        "ask": _ASK,
        "_delegate": _DELEGATE,
        "_judged": _JUDGED.format(deliverable=", deliverable=_DELIVERABLE" * has_deliverable),
    }
    imports = {name: f"from recurgent import {name}" for name in ("Agent", "Budget")}
    imports |= {"recurgent": "import recurgent", "os": "import os", "urllib": "import urllib.parse"}
    return {name: Definition(text) for name, text in texts.items()} | {
        name: Definition(text, True) for name, text in imports.items()
    }
