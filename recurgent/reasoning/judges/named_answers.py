"""A judge's question whose reply has one field for each of some names that the caller gives."""

from __future__ import annotations

import inspect
import json
from collections.abc import Iterable
from typing import Any

from pydantic import Field, create_model

from ...runtime.hosting import logged
from ...runtime.llm import judging
from ...runtime.llm.prompts import JUDGE_HEADING, join


def answer_each(
    method: Any, given: dict[str, Any], names: Iterable[str], kind: Any
) -> dict[str, Any]:
    """A `kind` for each name, in one request. The docstring of the bound `method` is the question.

    `@judge` cannot declare this, since its reply's fields are fixed before the names are known.
    """
    fields: dict[str, Any] = {f"at_{n}": (kind, Field(alias=name)) for n, name in enumerate(names)}
    shape = create_model("Answers", **fields)
    question = join(
        [
            f"{JUDGE_HEADING}{method.__name__}({', '.join(given)})",
            inspect.getdoc(method),
            f"The input, as JSON: {json.dumps(given, ensure_ascii=False)}",
        ]
    )
    reply = logged(
        method.__self__, method.__name__, given, lambda c: judging.ask(c, question, shape)
    )
    return {field.alias: getattr(reply, key) for key, (_, field) in fields.items()}
