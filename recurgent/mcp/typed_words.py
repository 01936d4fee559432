"""A prompt's arguments for a client that takes them as words on one line, as Claude Code does.

Such a client gives each listed argument one word, and drops the words that are left over. So it is
offered an argument for each word, and the sentence is put together again here.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ..tools import ToolError
from ..tools.texts import NOT_GIVEN

CLIENTS = ("claude-code",)
WORD_LIMIT = 300

#: One more than may be filled, which shows that words were dropped.
_FURTHER = [f"word-{number}" for number in range(2, WORD_LIMIT + 2)]
_NAMED = re.compile(r"""\s*(\w+)=(?:"([^"]*)"|'([^']*)'|(\S+))(?!\S)""")
_QUOTED = re.compile(r'"([^"]*)"')


def listed(schema: Mapping[str, Any]) -> list[str]:
    """The names to offer in place of the prompt's own."""
    return [next(iter(schema["properties"])), *_FURTHER] if schema["properties"] else []


def joined(schema: Mapping[str, Any], given: Mapping[str, str]) -> dict[str, str]:
    """The prompt's own arguments: any `name=value` that opens the line, and then one sentence."""
    words = {name: given[name] for name in listed(schema) if name in given}
    if _FURTHER[-1] in words:
        said = f"A command takes {WORD_LIMIT} words at most. Say this in a message instead."
        raise ToolError("INVALID_PARAMETER", said)
    arguments = {name: value for name, value in given.items() if name not in words}
    line = " ".join(words.values())
    while (named := _NAMED.match(line)) and named[1] in schema["properties"]:
        arguments[named[1]], line = named[2] or named[3] or named[4] or "", line[named.end() :]
    if not (line := line.strip()):
        return arguments
    if not (free := [name for name in schema["properties"] if name not in arguments]):
        raise ToolError("INVALID_PARAMETER", f"No argument is left for `{line:.60}`.")
    sentence = quoted[1] if (quoted := _QUOTED.fullmatch(line)) else line
    return dict.fromkeys(schema.get("required", ()), NOT_GIVEN) | arguments | {free[0]: sentence}
