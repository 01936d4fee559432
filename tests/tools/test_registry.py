import json
import pickle
import sys
from typing import Annotated

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import AliasChoices, BaseModel, Field

from recurgent import DeniedError, UsageError, tools, wiring
from recurgent.runtime.extensions import ToolGroup
from recurgent.tools import ToolError, context, generate, groups, tool
from recurgent.tools.format_response import format_response


class Item(BaseModel):
    name: str
    weight: float = 1
    parts: list["Item"] = []


class Packed(BaseModel):
    label: str
    weight: float


@tool("pack-box", read_only=True, related=["weigh"], example={"label": "a"}, aliases=["box"])
def pack(
    label: Annotated[str, Field(description="On the lid.", max_length=9)],
    items: list[Item] = [],  # noqa: B006
    page_size: Annotated[int, Field(validation_alias=AliasChoices("page_size", "pageSize"))] = 3,
    schema: str | None = None,
) -> Packed:
    """Pack a box."""
    context.progress(1, 1)
    return Packed(label=label, weight=sum(item.weight for item in items[:page_size]))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["name", "weight"]), inner),
    max_leaves=6,
)


def failure(function, *args):
    with pytest.raises(ToolError) as caught:
        function(*args)
    return caught.value.to_dict()


def test_schemas_and_description_come_from_the_function():
    assert (pack.description, pack.safe) == ("Pack a box.", True)
    assert pack.input_schema["required"] == ["label"]
    assert pack.input_schema["properties"]["label"] == {
        "type": "string",
        "description": "On the lid.",
        "maxLength": 9,
    }
    assert pack.output_schema["required"] == ["label", "weight"]


def test_the_schema_of_a_recursive_model_still_checks_every_depth():
    validator = jsonschema.Draft202012Validator(pack.input_schema)
    for name, fits in (("c", True), (3, False)):
        items = [{"name": "a", "parts": [{"name": "b", "parts": [{"name": name}]}]}]
        assert validator.is_valid({"label": "x", "items": items}) is fits


def test_python_callers_get_the_model_and_the_same_checks():
    assert pack("a", [Item(name="x"), {"name": "y"}]) == Packed(label="a", weight=2)
    assert failure(pack, "much too long")["code"] == "INVALID_PARAMETER"
    assert failure(pack, 1, 2, 3, 4, 5)["code"] == "INVALID_PARAMETER"


def test_a_missing_field_is_named_with_an_example():
    assert failure(pack.call, {}) == {
        "code": "MISSING_REQUIRED",
        "message": "`label`: Required, and missing.",
        "details": [{"field": "label", "problem": "Required, and missing"}],
        "recovery_suggestions": ["The fields are: label, items, page_size, schema."],
        "related_tools": ["weigh"],
        "example": {"tool": "pack-box", "input": {"label": "a"}},
    }


def test_unknown_fields_are_refused_by_name_at_any_depth():
    error = failure(pack.call, {"label": "a", "itmes": None, "items": [{"name": "x", "hue": 1}]})
    assert {entry["field"] for entry in error["details"]} == {"itmes", "items.0.hue"}
    assert "For `itmes`, try `items`." in error["recovery_suggestions"]


def test_null_in_an_optional_field_means_its_default():
    arguments = {"label": "a", "pageSize": None, "items": [{"name": "x", "weight": None}]}
    assert pack.call(arguments) == {"label": "a", "weight": 1}
    assert failure(pack.call, {"label": None})["code"] == "MISSING_REQUIRED"
    assert failure(pack.call, {"label": "a", "items": [None]})["code"] == "INVALID_PARAMETER"


def test_an_empty_string_is_left_out_unless_the_field_takes_it():
    arguments = {"label": "", "pageSize": "", "items": [{"name": "", "weight": ""}]}
    assert pack.call(arguments) == {"label": "", "weight": 1}
    assert tools.call("list-presets", {"category": ""})["count"] == 8


@pytest.mark.parametrize("spelling", ["page_size", "pageSize"])
def test_both_spellings_of_a_parameter_work_and_fit_the_schema(spelling):
    arguments = {"label": "a", "items": [{"name": "x"}] * 3, spelling: 2}
    jsonschema.validate(arguments, pack.input_schema)
    assert pack.call(arguments)["weight"] == 2


@given(
    st.dictionaries(st.sampled_from(["label", "items", "pageSize", "format_level"]), JSON) | JSON
)
def test_any_json_gets_a_reply_or_the_blame(arguments):
    try:
        assert "label" in pack.call(arguments)
    except ToolError as error:
        assert error.code in ("INVALID_PARAMETER", "MISSING_REQUIRED")
        json.dumps(error.to_dict())


@pytest.mark.parametrize(
    ("raised", "code", "message"),
    [
        (DeniedError("no"), "DENIED", "no"),
        (ToolError("ALREADY_EXISTS", "twice"), "ALREADY_EXISTS", "twice"),
        (ValueError("sk-" + "a" * 20), "INTERNAL_ERROR", "ValueError: [redacted]"),
        (SystemExit(2), "INTERNAL_ERROR", "SystemExit: 2"),
    ],
)
def test_whatever_a_tool_raises_becomes_a_tool_error(raised, code, message):
    @tool("fail")
    def fail() -> Packed:
        raise raised

    error = failure(fail.call, {})
    assert (error["code"], error["message"]) == (code, message)


def test_a_tool_that_needs_a_key_says_which(monkeypatch):
    @tool("post", needs_key="RECURGENT_POST_KEY")
    def post() -> Packed:
        return Packed(label="sent", weight=0)

    error = failure(post.call, {})
    assert error["code"] == "API_KEY_MISSING"
    assert "RECURGENT_POST_KEY" in error["message"] and "RECURGENT_POST_KEY" in post.description
    monkeypatch.setenv("RECURGENT_POST_KEY", "k")
    assert post.call({})["label"] == "sent"


def test_tools_and_their_errors_can_be_pickled():
    assert pickle.loads(pickle.dumps(format_response)) is format_response
    error = ToolError("A", "b", details=[1])
    assert pickle.loads(pickle.dumps(error)).to_dict() == error.to_dict()


@pytest.mark.parametrize("grant", [format_response, "format-response", "formats"])
def test_a_program_calls_a_granted_tool(scripted, grant):
    agent, provider = scripted(
        "def few(self, xs): return format_response(xs, level='minimal')['formatted']", tools=[grant]
    )
    assert agent.few([1, 2, 3, 4]) == [1, 2, 3]
    stub = "def format_response(response, level: Literal['full', 'compact', 'minimal'] = 'full')"
    assert stub in provider.requests[0].user_prompt


def test_a_program_that_calls_a_tool_wrongly_is_repaired(scripted):
    agent, _ = scripted(
        "def few(self, xs): return format_response(xs, 'tiny')['formatted']",
        "def few(self, xs): return format_response(xs, 'minimal')['formatted']",
        tools=["formats"],
    )
    assert agent.few([1, 2, 3, 4]) == [1, 2, 3]


def test_a_misspelt_name_gets_the_nearest():
    assert failure(tools.call, "format_response")["related_tools"][0] == "format-response"
    with pytest.raises(UsageError, match="Did you mean `formats`"):
        groups.Catalog(["fromats"])


def test_a_group_is_listed_from_its_manifest_and_an_alias_is_not(monkeypatch, tmp_path):
    boxes = ToolGroup(lambda: [sys.modules[__name__]])
    monkeypatch.setattr(wiring, "TOOL_GROUPS", {"boxes": boxes})
    monkeypatch.setattr(groups, "MANIFESTS", tmp_path)
    (tmp_path / "boxes.json").write_text(generate.manifest_text("boxes"))
    catalog = groups.Catalog(["pack-box"])
    assert list(catalog) == ["pack-box"]
    assert catalog["box"] is pack


@pytest.mark.parametrize("group", groups.groups())
def test_manifests_are_fresh(group):
    kept = (groups.MANIFESTS / f"{group}.json").read_text()
    assert kept == generate.manifest_text(group), "Run `make tools`."


def test_the_reference_is_fresh():
    kept = {page.name: page.read_text("utf-8") for page in generate.REFERENCE.glob("*.md")}
    assert kept == generate.reference_pages(), "Run `make tools`."


def test_the_page_of_a_group_that_is_gone_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(generate, "MANIFESTS", tmp_path)
    monkeypatch.setattr(generate, "REFERENCE", tmp_path)
    (tmp_path / "gone.md").write_text("# Tools: gone")
    generate.main(["formats"])
    assert {page.stem for page in tmp_path.glob("*.md")} == {"README", *wiring.TOOL_GROUPS}


def test_the_tools_fit_the_limits_of_clients():
    entries = [entry for group in groups.groups() for entry in groups.manifest(group)]
    names = [name for entry in entries for name in (entry["name"], *entry["aliases"])]
    assert sum(entry["listed"] for entry in entries) <= 128
    assert len(names) == len(set(names))
    for entry in entries:
        assert len(entry["description"].encode()) <= 2048
        jsonschema.Draft202012Validator.check_schema(entry["output_schema"])
        if entry["example"] is not None:
            jsonschema.validate(entry["example"], entry["input_schema"])


def test_input_schemas_keep_to_what_the_servers_of_models_take():
    waiting = [
        entry["input_schema"] for group in groups.groups() for entry in groups.manifest(group)
    ]
    while waiting:
        schema = waiting.pop()
        assert schema.keys() & {"type", "anyOf"}
        assert not schema.keys() & {"oneOf", "patternProperties", "propertyNames", "$ref"}
        assert schema.get("type") != "array" or "items" in schema
        pattern = schema.get("pattern", "^$")
        assert pattern[0] + pattern[-1] == "^$" and "\\" not in pattern
        inner = [schema.get("items"), schema.get("additionalProperties"), *schema.get("anyOf", ())]
        inner += schema.get("properties", {}).values()
        waiting += [part for part in inner if part and part is not True]
