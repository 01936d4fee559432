"""The `recurgent` command. It holds no logic: it parses, calls the library, and shows."""

from __future__ import annotations

import codecs
import io
import os
import sys

from ..errors import RecurgentError, storage_error
from .interrupts import run_interruptibly


def main() -> None:
    run_interruptibly(_run)


def _as_json_escapes(error: UnicodeError) -> tuple[str, int]:
    """A terminal may know only ASCII. Python's own escapes for the rest would break JSON."""
    import json

    assert isinstance(error, UnicodeEncodeError)
    return json.dumps(error.object[error.start : error.end])[1:-1], error.end


def _run() -> None:
    # An editor waits for its hooks at every edit, so they are answered before the rest loads.
    match sys.argv[1:]:
        case ["gate" as name] | ["hook", name] if not name.startswith("-"):
            from ..memory.codebase.claude_code.hooks import run

            run(name)
            return

    from .. import notices
    from .app import app

    notices.uses_logging = False
    codecs.register_error("recurgent-json", _as_json_escapes)
    for output in (sys.stdout, sys.stderr):
        if isinstance(output, io.TextIOWrapper):
            # Windows would write a pipe or a file in an old code page, which no reader expects.
            is_chosen = sys.platform != "win32" or "PYTHONIOENCODING" in os.environ
            output.reconfigure(encoding=None if is_chosen else "utf-8", errors="recurgent-json")
    try:
        app(prog_name="recurgent")
    except (RecurgentError, OSError) as error:
        known = error if isinstance(error, RecurgentError) else storage_error(error)
        print(notices.describe(known), file=sys.stderr)
        sys.exit(1)
