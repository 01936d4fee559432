"""What the tests of the judges share."""

import json
import re

import pytest

from recurgent.reasoning.thoughts import store
from recurgent.tools import ToolError, call


def reply(**fields):
    return json.dumps(fields)


def json_objects_in(text):
    """The outermost JSON objects in a text, whatever words stand around them."""
    start = 0
    while (start := text.find("{", start)) >= 0:
        try:
            found, start = json.JSONDecoder().raw_decode(text, start)
        except json.JSONDecodeError:
            start += 1
        else:
            yield found


def given(request):
    """The arguments that a judge was shown: the first JSON object keyed by its parameters.

    A prompt may also hold the agent's state, its memory and a rejected reply as JSON.
    """
    prompt = request.user_prompt
    parameters = re.search(rf"\b{re.escape(request.method)}\(([\w, ]*)\)", prompt)[1]
    names = set(re.findall(r"\w+", parameters))
    for found in json_objects_in(prompt):
        if found.keys() == names:
            return found
    raise AssertionError(f"The prompt has no JSON object with the keys {names}:\n{prompt}")


def thought(content, mode="linear", **more):
    return store.record(content, mode, **more).id


def refusal(name, arguments):
    with pytest.raises(ToolError) as caught:
        call(name, arguments)
    return caught.value
