import json

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge_scripts import json_objects_in
from recurgent_providers import Request
from recurgent_providers.structured import Format

NAMES = st.sampled_from(["a", "b", "value", "type", "anyOf", "properties", "$ref", "title"])
SCALARS = {"integer": 1, "string": "text", "boolean": True, "null": None, "number": 1.5}
POINT = {"type": "object", "properties": {"x": {"type": "integer"}}, "required": ["x"]}
DEFINITIONS = {"Point": POINT, "Any": True, "Loop": {"type": "array", "items": {"$ref": "#"}}}

plain_leaves = st.sampled_from(
    [
        *({"type": kind} for kind in SCALARS),
        {"type": ["string", "null"]},
        {"type": "string", "enum": ["x", "y"], "title": "Choice"},
        {"$ref": "#/$defs/Point", "description": "Where."},
    ]
)
odd_leaves = st.sampled_from(
    [
        {},
        {"type": "object"},
        {"type": "array"},
        {"type": ["array", "null"]},
        {"enum": [1, "x"]},
        {"not": {"type": "null"}},
        {"$ref": "#/$defs/Any"},
        {"$ref": "#/$defs/Loop"},
        {"$ref": "#/$defs/Point", "required": ["y"]},
        POINT | {"required": ["y"]},
        POINT | {"anyOf": [{"type": "object", "properties": {"y": {"type": "null"}}}]},
    ]
)


def schemas(leaves):
    def nest(inner):
        fields = st.dictionaries(NAMES, inner, min_size=1, max_size=3)
        return (
            inner.map(lambda items: {"type": "array", "items": items})
            | st.lists(inner, min_size=1, max_size=3).map(lambda options: {"anyOf": options})
            | fields.map(lambda f: {"type": "object", "properties": f, "required": [*f][:1]})
        )

    return st.recursive(leaves, nest, max_leaves=6).map(lambda s: s | {"$defs": DEFINITIONS})


def form_of(schema):
    return Format.of(Request(model="m", system="Answer.", prompt="?", schema=schema))


def instance_of(strict, draw):
    """Any value that a service which enforces `strict` might give."""
    if "anyOf" in strict:
        return instance_of(draw(st.sampled_from(strict["anyOf"])), draw)
    if "enum" in strict:
        return draw(st.sampled_from(strict["enum"]))
    kind = strict["type"]
    if kind == "object":
        return {name: instance_of(part, draw) for name, part in strict["properties"].items()}
    if kind == "array":
        return [instance_of(strict["items"], draw) for _ in range(draw(st.integers(0, 2)))]
    return SCALARS[draw(st.sampled_from(kind)) if isinstance(kind, list) else kind]


def parts_of(strict):
    yield strict
    inner = [*strict.get("anyOf", ()), *strict.get("properties", {}).values()]
    for part in inner + ([strict["items"]] if "items" in strict else []):
        yield from parts_of(part)


@given(schemas(plain_leaves))
def test_ordinary_schemas_are_put_in_the_dialect(schema):
    strict = form_of(schema).strict
    assert strict["type"] == "object"
    words = {"type", "enum", "description", "anyOf", "items", "properties", "required"}
    for part in parts_of(strict):
        assert part.keys() <= {*words, "additionalProperties"}
        if part.get("type") == "object":
            assert (part["required"], part["additionalProperties"]) == (
                [*part["properties"]],
                False,
            )


@given(schemas(plain_leaves | odd_leaves), st.data())
def test_what_the_service_enforces_fits_the_schema_or_it_is_said_in_words(schema, data):
    before = json.dumps(schema)
    form = form_of(schema)
    assert json.dumps(schema) == before
    if form.strict:
        reply = json.dumps(instance_of(form.strict, data.draw))
        assert jsonschema.Draft202012Validator(schema).is_valid(json.loads(form.unwrap(reply)))
    else:
        assert [*json_objects_in(form.system())] == [schema]


@given(st.text().filter(lambda text: "value" not in text))
def test_a_reply_that_was_not_wrapped_is_left_alone(text):
    assert form_of({"type": "integer"}).unwrap(text) == text


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object", "properties": {}},
        POINT | {"additionalProperties": {}},
        POINT | {"additionalProperties": True},
    ],
)
def test_an_open_object_is_never_closed(schema):
    assert form_of(schema).strict is None


@pytest.mark.parametrize(
    "union", [{"anyOf": [POINT, {"type": "null"}]}, {"type": ["string", "null"]}]
)
def test_more_unions_than_the_services_take_are_said_in_words(union):
    def with_fields(count):
        return form_of({"type": "object", "properties": {f"f{n}": union for n in range(count)}})

    assert with_fields(16).strict
    assert with_fields(17).strict is None


def test_bounds_and_a_references_description_reach_the_model():
    fields = {
        "age": {"type": "integer", "minimum": 0, "description": "Years."},
        "home": {"$ref": "#/$defs/Point", "description": "Where."},
    }
    strict = form_of({"type": "object", "properties": fields, "$defs": DEFINITIONS}).strict
    assert strict["properties"]["age"] == {
        "type": "integer",
        "description": 'Years. {"minimum": 0}',
    }
    assert strict["properties"]["home"]["description"] == "Where."
