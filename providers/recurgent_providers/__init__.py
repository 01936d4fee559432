"""Model services behind one small interface. Each SDK is imported when it is first needed."""

from __future__ import annotations

import functools
import os
import re
import threading

from .base import NO_KEY, Provider, ProviderError, Reply, Request

__all__ = ["Provider", "ProviderError", "Reply", "Request", "choose", "load", "own_server"]

DEFAULT_MODELS = {"anthropic": "claude-sonnet-5-5", "openai": "gpt-6.1-sol", "local": "local"}
KEY_VARIABLES = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}

_MODEL_NAMES = {
    "anthropic": "claude-",
    "openai": r"gpt-|chatgpt-|o[134](-|$)",
    "local": "local(:|$)",
}
_MOST_REMOTES = 32
_creating = threading.Lock()
_remotes: dict[tuple[object, ...], Provider] = {}
#: These are never freed. That would close descriptors whose numbers other files may have by now.
_forgotten: list[Provider] = []


def choose(service: str | None, model: str | None, base_url: str | None) -> tuple[str, str]:
    """The service and the model that these settings mean."""
    if base_url and service in (None, "openai"):
        if not model:
            raise ProviderError("`base_url` needs `model`: the name of a model on that server.")
        return "compatible", model
    if service is None and model is None:
        with_key = (name for name, key in KEY_VARIABLES.items() if _from_environment(key))
        service = next(with_key, "local")
    if service is None:
        named = (name for name, start in _MODEL_NAMES.items() if re.match(start, model or ""))
        service = next(named, None)
    if service is None:
        raise ProviderError(
            f"No provider is known for the model {model!r}. Names start with claude-, gpt-, o1, "
            "o3, o4, chatgpt- or local; for any other, give `base_url` or `provider`."
        )
    return service, model or DEFAULT_MODELS[service]


def own_server(service: str | None, model: str | None, base_url: str | None) -> str | None:
    """Where these settings send prompts, if the user chose a place other than a vendor's.

    That is "local" for the embedded model, and otherwise a server's address.
    """
    if base_url and service != "local":
        return base_url
    try:
        chosen, _ = choose(service, model, None)
    except ProviderError:
        return None
    if chosen == "local":
        return "local" if service or model else None
    return _from_environment(f"{chosen.upper()}_BASE_URL")


def load(service: str, base_url: str | None = None, api_key: str | None = None) -> Provider:
    """The provider of a service that `choose` named. Equal settings share one client."""
    if service == "local":
        # Threads that arrive together must not each load a model.
        with _creating:
            return _embedded()
    third_party = base_url is not None
    if not third_party:
        # The vendor's key goes to the vendor alone; another server gets only what it was given.
        variable = KEY_VARIABLES[service]
        api_key = api_key or _from_environment(variable)
        if not api_key:
            raise ProviderError(f'Set {variable}, give `api_key`, or use model="local".')
        base_url = _from_environment(f"{service.upper()}_BASE_URL")
    # The HTTP client would refuse it with a message that quotes it.
    if api_key and not (api_key.isascii() and api_key.isprintable()):
        raise ProviderError("The API key holds a line break or a character outside ASCII.")
    key = service, base_url, api_key or NO_KEY, third_party
    # Threads that arrive together must get the same provider, since they share its pauses.
    provider = _remotes.get(key) or _remotes.setdefault(key, _remote(*key))
    for oldest in [*_remotes][:-_MOST_REMOTES]:
        _remotes.pop(oldest, None)
    return provider


def _from_environment(variable: str) -> str | None:
    return os.environ.get(variable, "").strip() or None


def _remote(service: str, base_url: str | None, api_key: str, third_party: bool) -> Provider:
    if service == "anthropic":
        from .anthropic_messages import AnthropicMessages

        return AnthropicMessages(api_key, base_url, third_party)
    if service == "openai":
        from .openai_responses import OpenAIResponses

        return OpenAIResponses(api_key, base_url)
    from .chat_completions import ChatCompletions

    return ChatCompletions(api_key, base_url)


@functools.cache
def _embedded() -> Provider:
    from .embedded import Embedded

    return Embedded()


def forget_connections() -> None:
    """Make new clients from now on, because the descriptors of the present ones are not ours."""
    _forgotten.extend(_remotes.values())
    _remotes.clear()


def _forget_all() -> None:
    """Connections, threads and held locks do not survive a fork."""
    global _creating
    _creating = threading.Lock()
    forget_connections()
    _embedded.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_all)
