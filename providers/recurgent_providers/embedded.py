"""A model in this process, on llama.cpp. It loads with the first request and not before."""

from __future__ import annotations

import atexit
import ctypes
import os
import secrets
import shutil
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .base import Provider, ProviderError, Reply, Request, is_exit_handler
from .structured import in_words, is_plain_text

CONTEXT_TOKENS = 8192
MAX_TOKENS = 512
_SAMPLING = {"temperature": 0.8, "top_p": 0.95}
_THREAD_LIMIT = 8
_SLOTS = 8
_AS_MANY_AS_FIT = -1
# A request can be stopped between two batches of its prompt, and not within one.
_BATCH_TOKENS = 512
_SOCKET_PATH_LIMIT = 100

#: The processes in which a server has started: this one, and those that it was forked from.
_started_in: set[int] = set()


@dataclass
class _Sample:
    """One reply, as far as it has come."""

    text: str
    #: Why the model ended it, if it has.
    finish: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0

    def add(self, chunk: dict[str, Any], choice: dict[str, Any]) -> None:
        self.text += choice["delta"].get("content") or ""
        self.finish = choice["finish_reason"] or self.finish
        if timings := chunk.get("timings"):
            self.input_tokens = timings["cache_n"] + timings["prompt_n"]
            self.output_tokens = timings["predicted_n"]

    def as_reply(self, limit: int) -> Reply:
        cut_at = f"the limit of {limit:,} output tokens"
        if self.output_tokens < limit:
            cut_at = f"the limit of the model's window, at most {CONTEXT_TOKENS:,} tokens"
        return Reply(
            text=self.text,
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            usd=0.0,
            cut_at=cut_at if self.finish == "length" else None,
        )


class Embedded(Provider):
    """Answers up to `turns` requests at once, which share the window."""

    small = True
    draws_at_once = _SLOTS

    def __init__(self, turns: int = 1) -> None:
        self._turns, self._turn = turns, threading.Semaphore(turns)
        self._files: dict[str, Path] = {}
        self._servers: dict[Path, Any] = {}
        self._folders: list[str] = []
        self._closing, self._process = False, os.getpid()
        atexit.register(self._close)

    def complete(self, request: Request) -> Reply:
        return self.draw(request, 1)[0]

    def draw(self, request: Request, count: int) -> list[Reply]:
        """The prompt is read once for all, and each step writes a token of every sample."""
        limit, problem = MAX_TOKENS * request.room, None
        samples = [_Sample(request.prefill) for _ in range(count)]

        is_from_exit_handler = is_exit_handler()

        def must_stop() -> bool:
            return self._closing and not is_from_exit_handler

        def is_whole(sample: _Sample) -> bool:
            return sample.finish is not None or request.enough(sample.text)

        def receive(chunk: dict[str, Any]) -> bool:
            nonlocal problem
            problem = problem or chunk.get("error")
            for choice in chunk.get("choices", ()):
                if not is_whole(sample := samples[choice["index"]]):
                    sample.add(chunk, choice)
                    if request.on_text:
                        request.on_text(sample.text)
            return must_stop() or time.monotonic() > deadline or all(map(is_whole, samples))

        file = self._files.get(request.model)
        if file is None or file not in self._servers:
            file = self._files[request.model] = _obtain(request.model)
        with self._turn:
            if not (must_stop() or request.enough(request.prefill)):
                try:
                    server = self._server(file)
                    deadline = time.monotonic() + request.seconds
                    server.handle_chat_completions(_body(request, limit) | {"n": count}, receive)
                finally:
                    if is_from_exit_handler:  # Our own handler has run, or will not.
                        self._unload()
        if problem:
            raise _failure(problem)
        # The part that arrived might parse, so it must not pass for a reply.
        if not (whole := [*filter(is_whole, samples)]):
            raise ProviderError(
                "The embedded model was stopped, because the process is ending."
                if must_stop()
                else f"The embedded model did not finish within {request.seconds:g} seconds. "
                "Raise `request_timeout`.",
                retriable=True,
            )
        return [sample.as_reply(limit) for sample in whole]

    def _server(self, file: Path) -> Any:
        if file not in self._servers:
            folder = tempfile.mkdtemp(prefix="recurgent-")
            self._folders.append(folder)
            # llama.cpp always listens, so it gets a private socket and a key that nobody knows.
            address = os.path.join(folder, "model.sock")
            if os.name != "posix" or len(os.fsencode(address)) > _SOCKET_PATH_LIMIT:
                address = "127.0.0.1"
            self._servers[file] = start_server(file, address, secrets.token_hex())
        return self._servers[file]

    def _close(self) -> None:
        if os.getpid() != self._process:
            _never_free(self)
            return
        # Leaving while llama.cpp loads or computes would crash the interpreter.
        self._closing = True
        if all(self._turn.acquire(timeout=30) for _ in range(self._turns)):
            self._unload()
            self._turn.release(self._turns)

    def _unload(self) -> None:
        if _started_in - {os.getpid()}:
            _never_free([*self._servers.values()])
        self._servers.clear()
        while self._folders:
            shutil.rmtree(self._folders.pop(), ignore_errors=True)


def _never_free(value: object) -> None:
    """In a forked child, freeing a server would wait for threads that only the parent has."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


def _skip_destructors() -> None:
    """llama.cpp's destructors would wait for those threads too, after Python itself has ended."""
    if _started_in and hasattr(libc := ctypes.CDLL(None), "on_exit"):
        libc.on_exit(libc._exit, None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_skip_destructors)


def _obtain(model: str) -> Path:
    try:
        import xllamacpp  # noqa: F401

        from .model_files import obtain
    except ImportError as error:
        raise ProviderError(
            f"The embedded model cannot load ({error}). Install Recurgent with its `local` "
            'extra, as in `pip install ".[local]"`; Linux also needs libgomp. '
            "Or set ANTHROPIC_API_KEY or OPENAI_API_KEY."
        ) from error
    return obtain(model).resolve()


def _failure(problem: dict[str, Any]) -> ProviderError:
    if problem.get("type") == "exceed_context_size_error":
        return ProviderError(
            f"The prompt does not fit the embedded model's window of at most {CONTEXT_TOKENS:,} "
            "tokens. Ask about one part at a time, or use a larger model."
        )
    return ProviderError(f"The embedded model failed: {problem['message']}.")


def start_server(file: Path, address: str, key: str) -> Any:
    """A llama.cpp server for the file, on the GPU if this build of llama.cpp has one."""
    import xllamacpp

    _started_in.add(os.getpid())
    params = xllamacpp.CommonParams()
    params.model.path = str(file)
    params.hostnames, params.port, params.api_keys = [address], 0, [key]
    params.n_ctx, params.n_parallel, params.cache_ram_mib = CONTEXT_TOKENS, _SLOTS, 1024
    params.kv_unified = True  # Otherwise each slot would get only an eighth of the window.
    params.n_gpu_layers = _AS_MANY_AS_FIT
    params.n_batch = _BATCH_TOKENS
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
    system = request.system if request.schema_is_explained else in_words(request)
    messages = [{"role": "system", "content": system}, *request.turns()]
    if request.prefill:
        messages.append({"role": "assistant", "content": request.prefill})
    body = {"messages": messages, "max_tokens": limit, "stream": True, "timings_per_token": True}
    body |= {"return_progress": True, "chat_template_kwargs": {"enable_thinking": False}}
    body |= _SAMPLING if request.sample else {"temperature": request.temperature or 0}
    if request.schema is not None and not is_plain_text(request.schema):
        body["response_format"] = {"type": "json_schema", "json_schema": {"schema": request.schema}}
    return body
