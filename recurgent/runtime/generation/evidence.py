"""Picks what a repair is shown of a failed run: the variables at fault, and the latest replies."""

from __future__ import annotations

import ast
import base64
import contextlib
import zlib
from collections.abc import Iterator
from typing import Any

from ...programs.program import Program
from ...sandbox.shared.wire import Codec, WireError
from ...signatures.secret_values import COLLECTIONS, is_in_tree
from ...storage.secret_names import of_result
from .. import masking
from ..attempts import HTTP, Attempt
from ..bound_call import BoundCall
from .samples import DataView, Place

_VARIABLES_SHOWN = 6
_REPLY_BYTES = 200_000


def text(bound: BoundCall, failed: Attempt) -> str:
    if failed.evidence and failed.evidence.text:
        # The earlier call may have been allowed to show values, whereas this one is not.
        return failed.evidence.text if bound.internals.settings.samples else ""
    return DataView(bound).of_failure(_places(bound, failed))


def _places(bound: BoundCall, failed: Attempt) -> list[Place]:
    if not (failed.program and failed.evidence):
        return []
    line, variables, replies, _ = failed.evidence
    found = []
    for name in _suspects(failed.program, line, bound) & variables.keys():
        with contextlib.suppress(WireError):
            value = Codec().unpack(variables[name])
            if _is_safe(bound, value):
                found.append(Place(name, name, value))
    found = sorted(found, key=lambda place: [*variables].index(place.path))[:_VARIABLES_SHOWN]
    for source, reply in replies:
        if source == HTTP:
            found += _http_reply(reply)
        else:
            found.append(Place(f"(the last result of {source})", of_result(source), reply))
    return found


def _suspects(program: Program, line: int | None, bound: BoundCall) -> set[str]:
    """The names in the statement that failed and those of loops, but for the call's arguments."""
    nodes = [*ast.walk(program.tree)]
    statements = [
        node
        for node in nodes
        if isinstance(node, ast.stmt) and node.lineno <= (line or 0) <= (node.end_lineno or 0)
    ]
    loops = [node.target for node in nodes if isinstance(node, ast.For | ast.comprehension)]
    parts = [*loops, *(_own_parts(statements[-1]) if statements else ())]
    names = {node.id for part in parts for node in ast.walk(part) if isinstance(node, ast.Name)}
    assigned = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return names - ({name for name, _ in program.places(bound.shape).values()} - assigned)


def _own_parts(statement: ast.stmt) -> Iterator[ast.AST]:
    return (part for part in ast.iter_child_nodes(statement) if not isinstance(part, ast.stmt))


def _is_safe(bound: BoundCall, value: Any) -> bool:
    """No masker knows a secret that a program has split or encoded.

    So where there is one, only rows are shown, whose cells have names, and the arguments' items.
    """
    redact = masking.masker(bound.call)
    state = bound.call.transaction.snapshot(bound.internals)
    texts = [each for each in (*bound.places.values(), *state.values()) if type(each) is str]
    if type(value) is dict or not (redact.known.values or is_in_tree(redact, texts)):
        return True
    collections = (it for it in (*bound.args, *bound.kwargs.values()) if type(it) in COLLECTIONS)
    return any(type(item) is type(value) and item == value for it in collections for item in it)


def _http_reply(encoded: str) -> list[Place]:
    """The headers are left out, since they hold cookies."""
    head, _, body = base64.b64decode(encoded[: _REPLY_BYTES // 3 * 4]).partition(b"\r\n\r\n")
    with contextlib.suppress(zlib.error):
        body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, _REPLY_BYTES)
    status = head.decode("latin-1").partition("\r\n")[0].split()[1]
    return [Place(f"(the last HTTP reply, of status {status})", "", body)]
