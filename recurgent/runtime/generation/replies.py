"""Finds the code in a model's reply, and supplies what the model forgot."""

from __future__ import annotations

import ast
import bisect
import builtins
import importlib
import re
import sys
import textwrap
from collections.abc import Collection

from recurgent_providers.base import field_of

from ...errors import InvalidCodeError
from ...programs import program
from ...programs.policy import takes_self
from ...sandbox.shared import data

_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*([\w+-]*)\s*")
_CODE_START = re.compile(r"^(?:(?:async )?def |import |from \S+ import |@)", re.MULTILINE)
_PROSE = re.compile(r"\n\n[A-Z][a-z]* [a-z`]")
_TRIED_ENDS = 20
#: The usual short names of the modules that are supplied if the program may import them.
ALIASES = data.ALIASES | {"matplotlib.pyplot": "plt"}
# A name that a program uses without importing is looked for in these modules, in order.
_LIKELY_MODULES = (
    *("collections", "typing", "math", "itertools", "functools", "dataclasses", "enum"),
    *("decimal", "fractions", "pathlib", "uuid", "datetime", "statistics", "heapq"),
    "concurrent.futures",
)
_PACKAGES = {"urllib": ("request", "parse", "error"), "concurrent": ("futures",)}


def code_in(reply: str, function: str) -> str:
    """The program in a reply that may be JSON, bare code, or prose around fenced blocks."""
    if len(reply) > program.CODE_LIMIT:
        return reply
    text = field_of(reply.removeprefix("\ufeff"), "code").replace("\r\n", "\n")
    if _parses(text):
        return _tidy(text)
    start, fence = _CODE_START.search(text), re.search(r"^[ \t]*(```|~~~)", text, re.MULTILINE)
    if start and (not fence or start.start() < fence.start()):
        unfenced = text[start.start() :]
        prose = _PROSE.search(unfenced)
        for candidate in (unfenced, unfenced[: prose.start()] if prose else ""):
            # A later block may hold the final version.
            if candidate and _parses(candidate) and "def " not in unfenced[len(candidate) :]:
                return _tidy(candidate)
    blocks = _blocks(text)
    defines = re.compile(rf"\bdef {function}\b|^result\b", re.MULTILINE)
    chosen = [*filter(defines.search, blocks)] or blocks or [text]
    return _tidy(field_of(chosen[-1], "code"))


def function_end(text: str) -> int | None:
    """Where the function that `text` starts with ends, once a later line has begun."""
    for line in re.finditer(r"\n(?=[^\s)#])", text):
        before = text[: line.start()]
        if before.count('"""') % 2 == before.count("'''") % 2 == 0:
            return line.start()
    return None


def with_imports(code: str, given: Collection[str]) -> str:
    """`code`, after imports for the standard-library names that it uses without importing."""
    program.parse(code)
    missing = program.undefined_names(code) - {*program.PROVIDED, *program.SCRIPT_NAMES, *given}
    lines = sorted(line for name in missing for line in imports_for(name, code))
    if not lines or "__future__" in code:
        return code
    return "\n".join(lines) + ("\n" if code.startswith(("import ", "from ")) else "\n\n\n") + code


def with_self(code: str, methods: Collection[str]) -> str:
    """`code` with `self.` before each bare call of one of `methods`, as in a recursion."""
    tree, lines = program.parse(code), code.encode().splitlines(keepends=True)
    own = [n for n in tree.body if isinstance(n, program.Function) and takes_self(n)]
    bare = {*methods, *(function.name for function in own)} - vars(builtins).keys()
    # A name that means anything else, anywhere, is left alone.
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                bare.discard(name)
            case ast.alias(name, other):
                bare.discard(other or name)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                bare -= set() if node in own else {name}
    places = []
    for node in (node for function in own for step in function.body for node in ast.walk(step)):
        match node:
            case ast.Call(_, [ast.Name("self"), *_]):
                pass
            case ast.Call(ast.Name(name) as callee) if name in bare:
                places.append((callee.lineno - 1, callee.col_offset, name.encode()))
    for row, column, spelling in sorted(places, reverse=True):
        if lines[row].startswith(spelling, column):  # Python 3.11 can misplace one in an f-string.
            lines[row] = lines[row][:column] + b"self." + lines[row][column:]
    return b"".join(lines).decode()


def imports_for(name: str, code: str) -> list[str]:
    attributes = set(re.findall(rf"\b{name}\.(\w+)", code))
    for library, alias in ALIASES.items():
        if name in (library, alias) and attributes:
            return [f"import {library}" + f" as {alias}" * (name == alias)]
    if name in _PACKAGES:
        return [f"import {name}.{part}" for part in _PACKAGES[name] if part in attributes]
    means_class = name == "datetime" and not attributes & {"datetime", "date", "timedelta"}
    if name in sys.stdlib_module_names and attributes and not means_class:
        return [f"import {name}"]
    for module in _LIKELY_MODULES:
        members = importlib.import_module(module)
        if name in getattr(members, "__all__", dir(members)):
            return [f"from {module} import {name}"]
    return []


def _blocks(text: str) -> list[str]:
    """Fenced blocks. A fence inside a string closes nothing, since the code would not parse."""
    lines, blocks, at = text.split("\n"), [], 0
    fences = [(index, m[2]) for index, line in enumerate(lines) if (m := _FENCE.fullmatch(line))]
    bare = [index for index, label in fences if not label]
    for start, language in fences:
        if start < at:
            continue
        ends = bare[(first := bisect.bisect_right(bare, start)) : first + _TRIED_ENDS]
        if not ends:
            raise InvalidCodeError("The reply ends inside a code block, so it was cut short.")
        bodies = {end: "\n".join(lines[start + 1 : end]) for end in ends}
        end = next((end for end, body in bodies.items() if _parses(body)), ends[0])
        if language.lower() in ("", "python", "python3", "py", "json"):
            blocks.append(bodies[end])
        at = end + 1
    return blocks


def _parses(code: str) -> bool:
    try:
        program.parse(_tidy(code))
    except InvalidCodeError:
        return False
    return True


def _tidy(code: str) -> str:
    code = code.strip("\n").rstrip()
    return (textwrap.dedent(code) if code[:1].isspace() else code) + "\n"
