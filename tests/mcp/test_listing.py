"""What a client is told of the tools, and what it finds in their replies."""

import asyncio
import json
import math
import re
import sys

import mcp
import pytest
from pydantic import BaseModel

from recurgent.mcp.server import server_of
from recurgent.tools import ToolError, call, tool
from recurgent.tools.groups import Catalog


def connected(server, use):
    async def main():
        async with mcp.Client(server) as client:
            return await use(
                client, {each.name: each for each in (await client.list_tools()).tools}
            )

    return asyncio.run(main())


def started_with(home, tools):
    arguments = ["-m", "recurgent", "mcp", "--tools", tools]
    env = {"RECURGENT_HOME": str(home), "RECURGENT_EMBEDDINGS": "off"}
    return mcp.StdioServerParameters(command=sys.executable, args=arguments, env=env, cwd=".")


async def listing(_client, listed):
    return listed


def test_the_essentials_are_few_and_lead_to_all_the_others(home):
    async def use(client, listed):
        sent = [each.model_dump(by_alias=True, exclude_none=True) for each in listed.values()]
        assert len(listed) <= 25 and len(json.dumps(sent)) <= 24_000
        assert {"call-agent", "write_note", "thoth_recall", "prove"} <= listed.keys()

        async def found(query):
            return (await client.call_tool("find-tools", {"query": query})).structured_content

        assert (await found("update a belief by Bayes"))["tools"][0]["name"] == name
        assert [each["name"] for each in (await found("entities"))["tools"]] == [
            *Catalog(["entities"])
        ]
        assert (await found("zzzz"))["all_names"] == [*Catalog()]
        belief = {"operation": "create", "statement": "Rain"}
        made = await client.call_tool("use-tool", {"name": name, "input": json.dumps(belief)})
        assert made.structured_content["belief"]["probability"] == 0.5
        step = {"id": "s", "tool": "use-tool", "input": {"name": "get-metrics"}}
        workflow = {"id": "w", "name": "W", "type": "sequential", "steps": [step]}
        await client.call_tool("register-workflow", {"workflow": workflow})
        run = {"name": "execute-workflow", "input": {"workflow_id": "w"}, "format_level": "compact"}
        ran = (await client.call_tool("use-tool", run)).structured_content
        assert ran["result"]["final_result"]["records_by_kind"]["belief"] == 1
        misspelt = await client.call_tool("use-tool", {"name": "histroy"})
        assert misspelt.is_error and "Did you mean `history`" in misspelt.content[0].text

    name = "probabilistic-reasoning"
    connected(started_with(home, "essentials"), use)


def test_more_tools_can_be_listed_beside_the_essentials(home):
    assert {"prove", "find-bugs"} <= connected(
        started_with(home, "essentials,critique"), listing
    ).keys()


def test_the_parameters_are_described():
    tools = Catalog().entries.items()
    fields = [
        (name, *pair) for name, it in tools for pair in it["input_schema"]["properties"].items()
    ]
    assert [(name, key) for name, key, field in fields if not field.get("description")] == []


def test_the_hints_tell_the_tools_apart():
    listed = connected(server_of(Catalog(), {}), listing)

    def hints(name):
        shown = listed[name].annotations.model_dump(exclude={"title"})
        assert None not in shown.values()
        return {key.removesuffix("_hint") for key, value in shown.items() if value}

    assert hints("think") == hints("thoth_remember_fact") == set()
    assert hints("delete_note") == hints("write_note") == hints("import-session") == {"destructive"}
    assert hints("prove") == hints("export-session") == {"read_only", "idempotent"}
    assert hints("store-entity") == {"destructive", "idempotent"}
    assert hints("call-agent") == {"destructive", "open_world"}
    assert "open_world" in hints("research-with-search")
    assert not [name for name in listed if {"read_only", "destructive"} <= hints(name)]


class Measured(BaseModel):
    typed: float
    maybe: float | None = None
    anything: object


@tool("measure", read_only=True)
def measure(sizes: list[dict[str, int]] | None = None, label: str = "") -> Measured:
    """Give numbers that JSON lacks."""
    return Measured(typed=math.inf, anything={"all": [-math.inf, math.nan, None, sizes, label]})


def test_a_number_that_json_lacks_is_spelled_and_fits_the_schema():
    result = connected(
        server_of(Catalog([], [measure]), {}), lambda c, _: c.call_tool("measure", {})
    )
    assert result.structured_content == {
        "typed": "Infinity",
        "maybe": None,
        "anything": {"all": ["-Infinity", "NaN", None, None, ""]},
    }


@pytest.mark.parametrize("sizes", ['[{"a": 1}]', ['{"a": 1}'], ' ["{\\"a\\": 1}"]'])
def test_json_in_a_string_is_read_only_where_no_string_is_taken(sizes):
    assert measure(sizes, label="[1]").anything["all"][3:] == [[{"a": 1}], "[1]"]


def test_a_note_and_an_agent_take_json_in_a_string():
    call("write_note", {"title": "Kiln", "content": "[1]", "tags": '["a", "b"]'})
    assert call("read_note", {"identifier": "Kiln"})["frontmatter"]["tags"] == ["a", "b"]
    call("create-agent", {"role": "counter", "state": '{"total": 5}'})
    assert "total" in json.dumps(call("list-agents"))
    with pytest.raises(ToolError, match="`state`: Input should be a valid dictionary"):
        call("create-agent", {"role": "counter", "state": '{"total": '})


FACT, LESSON = {"text": "Kilns are hot"}, {"trigger": "firing", "advice": "wait"}


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *((name, {"query": "zebra"}) for name in ("thoth_recall", "recall", "memory_search")),
        *((f"thoth_memory_{it}", {}) for it in ("show", "pending", "history", "forget")),
        ("thoth_skills_list", {}),
        ("thoth_index", {}),
        ("thoth_remember_fact", FACT),
        ("thoth_remember_lesson", LESSON),
        ("memory_get", {"path": "none"}),
    ],
)
@pytest.mark.parametrize("level", ["full", "minimal"])
def test_the_structured_content_says_what_the_text_says(name, arguments, level):
    data, text, _ = Catalog()[name].reply(arguments, level)
    assert {*re.findall(r"\w+", text)} <= {*re.findall(r"\w+", json.dumps(data))}
