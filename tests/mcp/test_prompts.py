import asyncio
import importlib
import json
import sys
from typing import Annotated

import hypothesis
import mcp
import mcp_types
import pytest
from hypothesis import strategies as st
from mcp.shared.exceptions import MCPError
from pydantic import Field

from portable import set_user_home
from recurgent import wiring
from recurgent.mcp.server import server_of
from recurgent.runtime.extensions import ToolGroup
from recurgent.tools import generate, groups, prompt, resource


@prompt("greet")
def greet(name: Annotated[str, Field(description="Who.")], times: int = 1) -> str:
    """Say hello."""
    return f"Hello, {name}. " * times


@resource("desk://files/README.md")
def readme() -> str:
    """How the desk works."""
    return "# Desk"


def connected(use, chosen=None):
    async def main():
        async with mcp.Client(server_of(groups.Catalog(chosen), {})) as client:
            try:
                return await use(client)
            except MCPError as error:
                return error

    return asyncio.run(main())


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    set_user_home(monkeypatch, tmp_path / "user")
    return tmp_path / "user"


@pytest.fixture
def session(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "desk_texts", sys.modules[__name__])
    desk = ToolGroup(lambda: [importlib.import_module("desk_texts")])
    monkeypatch.setattr(wiring, "TOOL_GROUPS", {"desk": desk})
    monkeypatch.setattr(groups, "MANIFESTS", tmp_path)
    (tmp_path / "desk.json").write_text(generate.manifest_text("desk"))

    return connected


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


GLAZE = {
    "name": "glaze",
    "description": "Plan a glaze.",
    "template": "Make {colour} in {working_directory}, as {unknown}.",
    "arguments": [{"name": "colour", "description": "Which.", "required": True}],
}


def offered():
    listing = connected(lambda client: client.list_prompts(), ["map-think-do"])
    return {each.name: each for each in listing.prompts}


def said(name, **arguments):
    reply = connected(lambda client: client.get_prompt(name, arguments))
    return reply.message if isinstance(reply, MCPError) else reply.messages[0].content.text


def completed(name, argument, typed=""):
    reference = mcp_types.PromptReference(type="ref/prompt", name=name)
    reply = connected(lambda client: client.complete(reference, {"name": argument, "value": typed}))
    return reply.completion.values


def save(folder, name, contents, encoding="utf-8"):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(json.dumps(contents), encoding)


def test_each_thinking_prompt_holds_what_it_was_given():
    prompts = offered()
    assert len(prompts) == 5
    for name, listed in prompts.items():
        given = {each.name: f"<{each.name}>" for each in listed.arguments if each.required}
        text = said(name, **given)
        assert all(value in text for value in [*given.values(), "map-think-do"])
        assert "{" not in text


def test_a_thinking_prompt_names_its_mistakes():
    assert "needs current_issues, goals" in said("refactoring-plan")
    assert "`path` is unknown" in said("code-review", path="a.py")
    assert "20,000" in said("code-review", code_path="x" * 20_001)


def test_values_are_only_offered_as_completions_and_never_secrets(home):
    said("code-review", code_path="Kiln.py", working_directory="/src", requirements="token=a1b2c3")
    assert "needs code_path" in said("code-review", code_path=" ")
    assert "/src" not in said("code-review", code_path="Kiln.py")
    assert completed("code-review", "code_path", "ki") == ["Kiln.py"]
    assert completed("code-review", "code_path", "x") == []
    assert completed("bug-analysis", "working_directory") == ["/src"]
    assert "a1b2c3" not in (home / "prompt_values.json").read_text()


def test_a_damaged_file_of_values_is_left_alone(home, capsys):
    save(home, "prompt_values.json", {"version": 2})
    assert "a.py" in said("code-review", code_path="a.py")
    assert (home / "prompt_values.json").read_text() == '{"version": 2}'
    assert "cannot be read" in capsys.readouterr().err


@pytest.mark.parametrize("folder", [".map-think-do", ".code-reasoning"])
def test_the_files_of_the_map_think_do_server_are_read(user, folder):
    save(user / folder, "prompts/Glaze.JSON", GLAZE, "utf-16")
    save(user / folder, "prompt_values.json", {"global": {"working_directory": "/pots"}})
    assert offered()["glaze"].description == "Plan a glaze."
    assert said("glaze", colour="blue") == "Make blue in {working_directory}, as {unknown}."
    assert completed("glaze", "working_directory") == ["/pots"]


def test_a_custom_prompt_replaces_a_built_in_one_and_bad_files_are_skipped(home, tmp_path, capsys):
    save(home, "prompts/a.json", GLAZE | {"name": "code-review"})
    save(home, "prompts/b.json", GLAZE | {"colour": 1})
    save(tmp_path, "outside.json", GLAZE)
    (home / "prompts/c.json").symlink_to(tmp_path / "outside.json")
    assert "glaze" not in offered()
    assert said("code-review", colour="red").startswith("Make red")
    told = capsys.readouterr().err
    assert "b.json is skipped: colour" in told
    assert "c.json is skipped: it leads out" in told


@hypothesis.settings(max_examples=30)
@hypothesis.given(st.text())
def test_a_value_stays_text(home, text):
    save(home, "prompts/a.json", GLAZE)
    arguments = {"colour": f"<{text}{{working_directory}}>", "working_directory": "/pots"}
    filled = groups.Catalog(["glaze"]).text("prompts", "glaze").render(arguments)
    assert filled == f"Make {arguments['colour']} in /pots, as {{unknown}}."
