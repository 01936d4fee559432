"""Claude Code gives each listed argument of a prompt one word, and drops the rest."""

import asyncio

import mcp
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp.shared.exceptions import MCPError
from mcp_types import Implementation

from portable import set_user_home
from recurgent import tools
from recurgent.mcp import typed_words
from recurgent.mcp.server import server_of
from recurgent.tools.groups import Catalog

SENTENCE = "we chose Postgres,  as project=alpha needs row locks and Mara's team knows it"


@pytest.fixture(autouse=True)
def notes(tmp_path, monkeypatch):
    set_user_home(monkeypatch, tmp_path / "user")
    monkeypatch.setenv("RECURGENT_NOTES", str(tmp_path / "notes"))
    return tmp_path / "notes"


def typed(*commands, client="claude-code", mode="legacy"):
    async def main():
        info = Implementation(name=client, version="2")
        async with mcp.Client(server_of(Catalog(), {}), client_info=info, mode=mode) as session:
            listed = {it.name: it.arguments for it in (await session.list_prompts()).prompts}
            for name, *words in (command.split(" ") for command in commands):
                given = {it.name: word for it, word in zip(listed[name], words, strict=False)}
                assert all(it.name in given for it in listed[name] if it.required)
                try:
                    replies.append((await session.get_prompt(name, given)).messages[0].content.text)
                except MCPError as error:
                    replies.append(error.message)

    replies = []
    asyncio.run(main())
    return replies


def written(folder):
    return "".join(path.read_text() for path in folder.rglob("*.md"))


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_every_prompt_gets_the_whole_sentence(notes, home, mode):
    names = [*Catalog().listed("prompts")]
    assert all(SENTENCE in it for it in typed(*(f"{it} {SENTENCE}" for it in names), mode=mode))
    assert len(names) >= 10 and SENTENCE in written(notes)
    assert "not given" not in (home / "prompt_values.json").read_text()


def test_other_arguments_are_named_before_the_sentence(tmp_path):
    work = tmp_path / "work"
    tools.call("create_memory_project", {"project_name": "work", "project_path": str(work)})
    _, bug = typed(
        'remember project=work "we chose it"', 'bug-analysis expected_behavior="a file" it hangs'
    )
    assert written(work).endswith("\nwe chose it\n")
    assert "What happens: it hangs\nWhat should happen: a file\n" in bug


def test_a_sentence_that_may_have_been_cut_is_not_remembered(notes):
    assert "300 words at most" in typed("remember" + " word" * 400)[0]
    assert "write_note" in typed(f"remember {SENTENCE}", client="another")[0]
    assert not written(notes)


def test_remembering_never_replaces_a_note(notes):
    typed(*(f"remember {SENTENCE} {ending}" for ending in ("well", "badly", "well")))
    assert (written(notes).count("it well"), written(notes).count("it badly")) == (1, 1)


@given(st.text("ab= \n'", min_size=1, max_size=40).filter(str.strip))
def test_any_line_is_put_together_again(line):
    schema = {"properties": {"text": {}, "project": {}}}
    words = dict(zip(typed_words.listed(schema), line.split(" "), strict=False))
    assert typed_words.joined(schema, words) == {"text": line.strip()}
