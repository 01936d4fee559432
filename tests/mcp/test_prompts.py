import asyncio
import sys
from typing import Annotated

import mcp
import pytest
from mcp.shared.exceptions import MCPError
from pydantic import Field

from recurgent.mcp.server import server_of
from recurgent.tools import generate, groups, prompt, resource


@prompt("greet")
def greet(name: Annotated[str, Field(description="Who.")], times: int = 1) -> str:
    """Say hello."""
    return f"Hello, {name}. " * times


@resource("desk://files/README.md")
def readme() -> str:
    """How the desk works."""
    return "# Desk"


@pytest.fixture
def session(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "desk_texts", sys.modules[__name__])
    monkeypatch.setattr(groups, "GROUPS", {"desk": ["desk_texts"]})
    monkeypatch.setattr(groups, "MANIFESTS", tmp_path)
    (tmp_path / "desk.json").write_text(generate.manifest_text("desk"))

    def session(use, chosen=None):
        async def main():
            async with mcp.Client(server_of(groups.Catalog(chosen), {})) as client:
                try:
                    return await use(client)
                except MCPError as error:
                    return error

        return asyncio.run(main())

    return session


def test_listing_imports_nothing(session, monkeypatch):
    monkeypatch.delitem(sys.modules, "desk_texts")
    [listed] = session(lambda client: client.list_prompts()).prompts
    assert (listed.name, listed.description) == ("greet", "Say hello.")
    arguments = [(each.name, each.required, each.description) for each in listed.arguments]
    assert arguments == [("name", True, "Who."), ("times", False, None)]
    [listed] = session(lambda client: client.list_resources()).resources
    assert (listed.name, listed.mime_type) == ("README.md", "text/markdown")


def test_a_prompt_takes_its_arguments_as_text(session):
    reply = session(lambda client: client.get_prompt("greet", {"name": "you", "times": "2"}))
    assert reply.messages[0].content.text == "Hello, you. Hello, you. "


def test_a_resource_is_read(session):
    reply = session(lambda client: client.read_resource("desk://files/README.md"))
    assert reply.contents[0].text == "# Desk"


def test_mistakes_are_named(session):
    assert "`name`: Required" in session(lambda client: client.get_prompt("greet")).message
    assert "prompts: greet" in session(lambda client: client.get_prompt("great")).message


def test_only_what_was_chosen_is_offered(session):
    assert session(lambda client: client.list_prompts(), ["greet"]).prompts
    assert not session(lambda client: client.list_resources(), ["greet"]).resources
    refusal = session(lambda client: client.read_resource("desk://files/README.md"), ["greet"])
    assert isinstance(refusal, MCPError)
