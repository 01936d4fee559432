import json
from typing import Annotated, Any

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from recurgent import tools
from recurgent.tools import ToolError, tool


class Leaf(BaseModel, extra="forbid"):
    text: str
    tags: list[str] = []


class Node(BaseModel):
    timing: int
    tags: list[str]
    children: list["Node | Leaf"] = []


class Report(BaseModel, extra="forbid"):
    nodes: list[Node | Leaf]
    week: Annotated[list[int], Field(min_length=7)] = [0] * 8
    value: Any = None
    status: str = ""
    duration_ms: int = 4


@tool("echo")
def echo(report: Report) -> Report:
    return report


TAGS = st.lists(st.sampled_from(["", "a"]), max_size=7)
NODES = st.recursive(
    st.builds(Leaf, text=st.sampled_from(["", "a"]), tags=TAGS),
    lambda inner: st.builds(
        Node, timing=st.just(0), tags=TAGS, children=st.lists(inner, max_size=2)
    ),
    max_leaves=3,
)
THOUGHT = {
    "thought_id": "t1",
    "confidence": 0,
    "is_valid": False,
    "note": "",
    "duration_ms": 3,
    "result": {"steps": [1, 2, 3, 4, 5, 6]},
    "metadata": {"suggested_next_tools": [{"server_tool": "prove"}], "export_formats": {"a": 1}},
}


def formatted(response, level):
    reply = tools.call("format-response", {"response": response, "level": level})
    text = json.dumps(reply["formatted"], separators=(",", ":"), ensure_ascii=False)
    assert reply["size_bytes"] == len(text.encode())
    return reply["formatted"]


@pytest.mark.parametrize("response", [THOUGHT, None, "é", [None]])
def test_full_changes_nothing(response):
    assert formatted(response, "full") == response


def test_compact_drops_noise_and_says_what_it_cut():
    assert formatted(THOUGHT, "compact") == {
        "thought_id": "t1",
        "confidence": 0,
        "is_valid": False,
        "steps": [1, 2, 3, 4, 5],
        "metadata": {"next_tools": ["prove"]},
        "truncated": {"steps": 6},
    }


def test_minimal_keeps_what_identifies_a_reply():
    assert formatted(THOUGHT, "minimal") == {"thought_id": "t1", "confidence": 0, "is_valid": False}
    assert formatted({"results": [1, 2, 3, 4], "count": 4, "query": "q"}, "minimal") == {
        "results": [1, 2, 3],
        "count": 4,
        "truncated": {"results": 4},
    }


@settings(max_examples=30)
@given(st.lists(NODES, max_size=7), st.sampled_from(["compact", "minimal"]))
def test_a_shortened_reply_fits_its_schema(nodes, level):
    reply = echo.call({"report": Report(nodes=nodes), "format_level": level})
    jsonschema.Draft202012Validator(echo.output_schema).validate(reply)
    assert len(reply["nodes"]) == min(len(nodes), 5 if level == "compact" else 3)
    assert "duration_ms" not in reply


def test_untyped_data_in_a_reply_is_left_whole():
    value = {"timing": None, "rows": [*range(9)]}
    reply = echo.call({"report": {"nodes": [], "value": value}, "format_level": "Compact"})
    assert reply["value"] == value


def test_an_unknown_level_is_refused():
    with pytest.raises(ToolError, match="full, compact or minimal"):
        echo.call({"report": {"nodes": []}, "format_level": "tiny"})
