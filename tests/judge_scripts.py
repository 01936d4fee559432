"""What the tests of the judges share."""

import json

import pytest

from recurgent.reasoning.thoughts import store
from recurgent.tools import ToolError, call


def reply(**fields):
    return json.dumps(fields)


def given(request):
    """The arguments that a judge was shown."""
    shown = request.user_prompt.partition("The input, as JSON: ")[2]
    return json.JSONDecoder().raw_decode(shown)[0]


def thought(content, mode="linear", **more):
    return store.record(content, mode, **more).id


def refusal(name, arguments):
    with pytest.raises(ToolError) as caught:
        call(name, arguments)
    return caught.value
