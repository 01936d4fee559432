import ast
import inspect

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurgent import Agent
from recurgent.testing import ScriptedProvider
from recurgent.tools.annotations import annotation

ISSUE = {"type": "object", "properties": {"id": {"type": "integer"}, "next": {"$ref": "#/$defs/I"}}}
WORDS = st.sampled_from(
    ["type", "enum", "anyOf", "items", "properties", "$ref", "$defs", "array", "object", "null"]
)
JSON = st.recursive(
    WORDS | st.none() | st.integers(), lambda part: st.lists(part) | st.dictionaries(WORDS, part)
)


@pytest.mark.parametrize(
    ("schema", "text"),
    [
        ({"type": "string", "enum": ["OPEN", "SHUT"]}, "Literal['OPEN', 'SHUT']"),
        ({"type": ["array", "null"], "items": {"type": "string"}}, "list[str] | None"),
        (
            {"type": "array", "items": {"$ref": "#/$defs/I"}, "$defs": {"I": ISSUE}},
            "list[{'id': int, 'next': {'id': int, 'next': {'id': int, 'next': dict}}}]",
        ),
        ({"type": "object", "properties": {f"field{n}": {} for n in range(99)}}, "dict"),
    ],
)
def test_an_annotation_tells_choices_and_fields_while_they_fit(schema, text):
    assert repr(annotation(schema)) == text


@pytest.mark.parametrize("loop", [{"$ref": "A"}, {"anyOf": [{"$ref": "A"}] * 9}])
def test_a_circle_of_references_gives_no_annotation(loop):
    assert annotation(loop | {"$defs": {"A": loop}}) is inspect.Parameter.empty


@given(JSON)
def test_any_schema_gives_python_or_nothing(schema):
    found = annotation(schema)
    assert found is inspect.Parameter.empty or ast.parse(found)


def test_a_program_is_told_what_a_granted_tool_takes_and_gives():
    provider = ScriptedProvider(["def go(self):\n    return 1"])
    Agent.for_("clerk", tools=["edit_note", "list-programs"], provider=provider).go()
    prompt = provider.requests[0].user_prompt
    assert "'find_replace'" in prompt and "{'programs': list[{'role': str," in prompt
