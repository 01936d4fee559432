"""The process around one wasm worker. It carries the worker's frames, and makes its file calls.

The worker is given no folder, socket or variable of WASI's, so these functions are its only way
out. The host stops a worker by killing this process, which needs no checks in the compiled code.
"""

from __future__ import annotations

import json
import marshal
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from ...shared.channel import SocketChannel, from_json, to_marshal
from .. import temporary
from .system import System

# wasmtime allows no more than 2 MB, unless it is set up for async calls.
_WASM_STACK, _THREAD_STACK = 2 * 2**20, 16 * 2**20
_ADDRESS_SPACE = 4 * 2**30


def main(host: str) -> None:
    if sys.platform == "win32":
        connection = socket.fromshare(bytes.fromhex(sys.stdin.readline()))
    else:
        connection = socket.socket(fileno=0)
    connection.setblocking(True)
    # Frames cross as text with a character for each byte: wasmtime converts bytes one at a time.
    channel = SocketChannel(connection, _to_bytes, _to_text)
    instructions = channel.receive()
    told = marshal.loads(_to_bytes(instructions))
    system, ending = System(told), threading.Lock()

    def end() -> NoReturn:
        with ending:
            system.close_all()
            temporary.remove(told["root"])
            os._exit(0)

    def work() -> None:
        try:
            _serve(channel, system, told, instructions)
        finally:
            end()

    threading.stack_size(_THREAD_STACK)
    threading.Thread(target=work).start()
    # A busy worker does not look at its channel, and must still end when the host does.
    if sys.platform == "win32":
        sys.stdin.read()
    else:
        while os.getppid() == int(host):
            time.sleep(0.5)
    end()


def _serve(channel: SocketChannel, system: System, told: dict[str, Any], instructions: str) -> None:
    problem = "failed"
    try:
        import wasmtime
        from wasmtime.component import Component, Linker

        config = wasmtime.Config()
        config.max_wasm_stack = _WASM_STACK
        engine = wasmtime.Engine(config)
        problem = "unusable"
        try:
            component = Component.deserialize_file(engine, told["component"])
        except wasmtime.WasmtimeError:  # Some drives let no file be mapped as code, nor does Wine.
            component = Component.deserialize(engine, Path(told["component"]).read_bytes())
        problem = "failed"
        store, linker = wasmtime.Store(engine), Linker(engine)
        store.set_wasi(wasmtime.WasiConfig())
        store.set_limits(memory_size=min(told["memory_mb"] * 2**20, _ADDRESS_SPACE))
        linker.add_wasip2()
        with linker.root() as root:
            for name, function in _imports(channel, system).items():
                root.add_func(name, function)
        serve = linker.instantiate(store, component).get_func(store, "serve")
        assert serve
    except Exception as error:
        channel.send(json.dumps({problem: f"{error}"}))
        return
    channel.send(json.dumps({"lock_down": "CPython on WebAssembly, with a memory cap"}))
    serve(store, instructions)


def _imports(channel: SocketChannel, system: System) -> dict[str, Callable[..., Any]]:
    def call(_store: Any, request: str) -> str:
        return _to_text(to_marshal(system.answer(*from_json(_to_bytes(request)))))

    return {
        "send": lambda _store, frame: channel.send(frame),
        "receive": lambda _store: channel.receive(),
        "system": call,
    }


def _to_bytes(text: str) -> bytes:
    return text.encode("latin-1")


def _to_text(data: bytes | memoryview) -> str:
    return str(data, "latin-1")
