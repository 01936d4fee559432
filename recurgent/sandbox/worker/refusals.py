"""Finds a refusal in an exception that has reached a program from a library.

Libraries look at the machine, and cope when they may not. So what a library is refused counts only
if the library passes the error on to the program, whether or not the program then catches it.
"""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator
from typing import Any

from .compiling import PROGRAM_FILE
from .failures import EXCEPTION_EVENT

# Native code meets the kernel's refusal with no audit event, so only its message has the path.
_NATIVE = re.compile(r"Permission denied \(os error 13\)|\[errno 13\] Permission denied")
_PATH = re.compile(r"\(os error 13\): (.+)|['`](.+)['`]")


class Refusal(PermissionError):
    """What code meets when it lacks a grant."""

    denial: Exception


def report_exceptions(has_packages: bool, tree: ast.Module) -> None:
    """Have each block that can swallow an exception raise the audit event first."""
    if not (has_packages or "sqlite3" in ast.dump(tree)):
        return
    template = f"try: pass\nexcept: __import__('sys').audit({EXCEPTION_EVENT!r}); raise"
    for node in [*ast.walk(tree)]:
        if isinstance(node, ast.Try | ast.TryStar | ast.With | ast.AsyncWith):
            wrapper: Any = ast.parse(template).body[0]
            for part in ast.walk(wrapper):
                ast.copy_location(part, node)
            wrapper.body, node.body = node.body, [wrapper]


def is_by_a_library() -> bool:
    """Whether a package's code stands between the program and the caller."""
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_filename != PROGRAM_FILE:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in sys.stdlib_module_names and package != "recurgent":
            return True
        frame = frame.f_back
    return False


def with_causes(error: BaseException) -> Iterator[BaseException]:
    found = [error]
    for each in found:
        yield each
        members = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
        causes = each.__cause__, each.__context__, *members
        found += [cause for cause in causes if cause is not None and cause not in found]


def natively_refused(error: BaseException) -> str | None:
    """The path that the kernel refused to native code, if that is what this error reports."""
    message = error.args[-1] if error.args else None
    found = isinstance(message, str) and _NATIVE.search(message) and _PATH.search(message)
    return found[1] or found[2] if found else None
