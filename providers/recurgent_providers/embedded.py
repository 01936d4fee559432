"""A model in this process, on llama.cpp. It loads with the first request and not before."""

from __future__ import annotations

import atexit
import os
import secrets
import shutil
import tempfile
import threading
from pathlib import Path
from typing import Any

from .base import Provider, ProviderError, Reply, Request
from .structured import in_words, is_plain_text

CONTEXT_TOKENS = 8192
MAX_TOKENS = 512
_SAMPLING = {"temperature": 0.8, "top_p": 0.95}
_THREAD_LIMIT = 8


class Embedded(Provider):
    small = True

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._servers: dict[str, Any] = {}
        self._closing = False
        atexit.register(self._close)

    def complete(self, request: Request) -> Reply:
        limit = MAX_TOKENS * request.room
        text, cut, usage, problem = request.prefill, False, {"completion_tokens": 0}, None

        def receive(chunk: dict[str, Any]) -> bool:
            nonlocal text, cut, problem
            problem = chunk.get("error")
            if timings := chunk.get("timings"):
                usage["prompt_tokens"] = timings["cache_n"] + timings["prompt_n"]
                usage["completion_tokens"] = timings["predicted_n"]
            for choice in chunk.get("choices", ()):
                text += choice["delta"].get("content") or ""
                cut = choice["finish_reason"] == "length"
            return self._closing or request.enough(text)

        with self._turn:
            server = self._server(request.model)
            if not request.enough(text):
                server.handle_chat_completions(_body(request, limit), receive)
        if problem:
            raise ProviderError(f"The embedded model failed: {problem['message']}.")
        return Reply(
            text=text,
            input_tokens=usage.get("prompt_tokens", 0),
            output_tokens=usage["completion_tokens"],
            usd=0.0,
            cut_at=f"the limit of {limit:,} output tokens" if cut else None,
        )

    def _server(self, model: str) -> Any:
        if model not in self._servers:
            try:
                import xllamacpp  # noqa: F401

                from .model_files import obtain
            except ImportError as error:
                raise ProviderError(
                    f"The embedded model cannot load ({error}). Install Recurgent with its `local` "
                    'extra, as in `pip install ".[local]"`; Linux also needs libgomp. '
                    "Or set ANTHROPIC_API_KEY or OPENAI_API_KEY."
                ) from error
            folder = tempfile.mkdtemp(prefix="recurgent-")
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            # llama.cpp always listens, so it gets a private socket and a key that nobody knows.
            address = os.path.join(folder, "model.sock") if os.name == "posix" else "127.0.0.1"
            self._servers[model] = start_server(obtain(model), address, secrets.token_hex())
        return self._servers[model]

    def _close(self) -> None:
        # Leaving while llama.cpp computes would crash the interpreter.
        self._closing = True
        if self._servers and self._turn.acquire(timeout=30):
            self._servers.clear()


def start_server(file: Path, address: str, key: str) -> Any:
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(file)
    params.hostnames, params.port, params.api_keys = [address], 0, [key]
    params.n_ctx, params.n_parallel, params.cache_ram_mib = CONTEXT_TOKENS, 1, 1024
    params.verbosity, params.warmup = 0, False
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = min(cores or 1, _THREAD_LIMIT)
    try:
        return xllamacpp.Server(params)
    except RuntimeError as error:
        raise ProviderError(
            f"llama.cpp cannot load {file}: {error}. If the file is damaged, delete it."
        ) from error


def _body(request: Request, limit: int) -> dict[str, Any]:
    messages = [{"role": "system", "content": in_words(request)}, *request.turns()]
    if request.prefill:
        messages.append({"role": "assistant", "content": request.prefill})
    body = {"messages": messages, "max_tokens": limit, "stream": True, "timings_per_token": True}
    body |= _SAMPLING if request.sample else {"temperature": 0}
    if request.schema is not None and not is_plain_text(request.schema):
        body["response_format"] = {"type": "json_schema", "json_schema": {"schema": request.schema}}
    return body
