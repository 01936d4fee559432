"""The `recurgent` command. It holds no logic: it parses, calls the library, and shows."""

from __future__ import annotations

import sys

from ..errors import RecurgentError
from ..notices import inert


def main() -> None:
    from .app import app

    try:
        app(prog_name="recurgent")
    except RecurgentError as error:
        print(describe(error), file=sys.stderr)
        sys.exit(1)


def describe(error: RecurgentError) -> str:
    lines = [f"recurgent: {error.error_type}: {error}", *getattr(error, "__notes__", ())]
    return inert("\n".join(lines))
