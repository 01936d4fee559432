import asyncio
import json
import os
import subprocess
import sys

import mcp
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from portable import has_mode, require_git
from recurgent import UsageError
from recurgent.cli.app import app
from recurgent.memory.codebase import entries
from recurgent.memory.codebase.root import Root
from recurgent.tools import ToolError, call
from recurgent.tools.groups import Catalog

BY_HAND = """\
# Our lessons

Keep these short, café style.

### Changing the template
Regenerate first:
```sh
# not a heading
### nor this
<!-- success: 9 / failure: 9 -->
```
<!-- enforcement: Block -->
<!-- failure: 1 / success: 4 -->

## Databases
A remark between entries.

### touching migrations
Run the check."""


@pytest.fixture
def root(monkeypatch):
    monkeypatch.delenv("THOTH_ROOT", raising=False)
    folder = Root(".thoth")
    folder.path.mkdir()
    return folder


def thoth(name, **arguments):
    return call(f"thoth_{name}", arguments)


def run(*words):
    done = CliRunner().invoke(app, words, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def ops():
    return [change["op"] for change in thoth("memory_history")["entries"]]


def recalled(query):
    return [(hit["source"], hit["symbol"]) for hit in thoth("recall", query=query)["chunks"]]


def test_a_fact_is_kept_once_and_recalled_with_its_lines(root):
    for _ in range(2):
        kept = thoth("remember_fact", text="Invoices are numbered\nPer tenant.", tags=["a, b"])
    assert (kept["tags"], kept["staged"], kept["path"]) == (["a", "b"], False, str(root.facts))
    text = "# MEMORY.md\n\n### Invoices are numbered\nPer tenant.\ntags: a, b\n"
    assert thoth("memory_show") == {"memory_md": text, "lessons_md": None, "message": ""}
    assert Catalog().text("resources", "thoth://memory/MEMORY.md").render({}) == text
    [hit] = thoth("recall", query="invoice numbers")["chunks"]
    assert (hit["source"], hit["path"], hit["span"]) == ("fact", ".thoth/MEMORY.md", [3, 5])


def test_review_mode_stages_until_a_person_decides(root):
    root.config.write_text('[discipline]\nmemory_mode = "Review"\ngate_window_secs = 9\n')
    for text in ("Kilns are hot", "Kilns are cold"):
        assert thoth("remember_fact", text=text)["staged"]
    assert not recalled("kilns") and "fact 1: Kilns are cold" in run("memory", "pending")
    assert not thoth("memory_promote", kind="fact", index=2)["promoted"]
    assert thoth("memory_reject", kind="fact", index=1, reason="wrong")["title"] == "Kilns are cold"
    run("memory", "promote", "fact", "0")
    assert recalled("kilns") == [("fact", "Kilns are hot")] and not root.pending_facts.exists()
    assert ops() == ["stage", "stage", "reject", "promote"]
    assert "Kilns are cold" in thoth("memory_history", limit=2)["entries"][0]["text"]
    with pytest.raises(UsageError, match="no pending fact 0"):
        run("memory", "promote", "fact", "0")


def test_a_conflict_is_staged_and_what_it_replaces_can_come_back(root):
    run("memory", "lesson", "--when", "Firing", "Go slowly.")
    kept = thoth("remember_lesson", trigger=" firing ", advice="Go fast.")
    assert kept["staged"]
    assert kept["conflict"] == {"trigger": "Firing", "existing_advice": "Go slowly."}
    thoth("memory_promote", kind="lesson", index=0)
    assert "slowly" not in root.lessons.read_text() and "slowly" in run("memory", "quarantined")
    run("memory", "restore", "0")
    assert [e.body for e in entries.parse(root.lessons.read_text())] == ["Go slowly."]
    assert [e.body for e in entries.parse(root.quarantine.read_text())] == ["Go fast."]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_a_rewrite_changes_only_the_counters(root, encoding, newline):
    root.lessons.write_bytes(BY_HAND.replace("\n", newline).encode(encoding))
    triggers = ["changing the template", "Touching migrations", "nor this"]
    assert thoth("lesson_outcome", signal="success", triggers=triggers)["bumped"] == 2
    wanted = BY_HAND.replace("failure: 1 / success: 4", "success: 5 / failure: 1")
    wanted += "\n<!-- success: 1 / failure: 0 -->\n"
    assert root.lessons.read_bytes() == wanted.replace("\n", newline).encode(encoding)


@pytest.mark.parametrize("data", ["### Обжиг в пятницу\n".encode("cp1251"), b"### \xc3\xa9 \xff\n"])
def test_a_new_entry_leaves_the_bytes_before_it(root, data):
    root.facts.write_bytes(data)
    thoth("remember_fact", text="Cone six")
    assert root.facts.read_bytes() == data + b"\n### Cone six\n"


def test_a_file_keeps_its_link_and_mode_and_widens_its_encoding_if_it_must(root, tmp_path):
    shared = tmp_path / "shared.md"
    shared.write_bytes("### café\n".encode("cp1252"))
    shared.chmod(0o664)
    root.facts.symlink_to(shared)
    thoth("remember_fact", text="窯")
    assert shared.read_text() == "### café\n\n### 窯\n" and has_mode(shared, 0o664)


def test_a_fence_left_open_cannot_swallow_a_new_entry(root):
    root.facts.write_text(before := "### One\n```\nopen\n")
    with pytest.raises(ToolError, match="never closed"):
        thoth("remember_fact", text="Two\n```sh\nls\n```")
    assert root.facts.read_text() == before


PIECES = ["# a", "### b", "```", "````", "```sh", "~~~", "tags: c", "\\# d", "\\```", "", "e"]


@given(st.lists(st.sampled_from([*PIECES, "<!-- success: 1 / failure: 2 -->"]), max_size=12))
def test_no_text_can_pass_for_structure(lines):
    body = "\n".join(lines).strip()
    text = "\n".join(entries.written("title", body) * 2)
    assert [entry[:5] for entry in entries.parse(text)] == [("title", body, (), 0, 0)] * 2


@given(st.text("#` ~\r\n\\a:", max_size=60))
def test_any_text_parses(text):
    assert all(entry.title and entry.span[0] <= entry.span[1] for entry in entries.parse(text))


def test_bad_lessons_are_quarantined_and_never_deleted(root):
    counts = {"never": (0, 3), "seldom": (1, 4), "sometimes": (2, 4), "often": (2, 3)}
    lessons = "".join(
        f"### {name}\nAdvice.\n<!-- success: {good} / failure: {bad} -->\n\n"
        for name, (good, bad) in counts.items()
    )
    root.lessons.write_text(f"Preface.\n\n{lessons}## Notes\nMine.\n")
    done = thoth("memory_forget")
    assert (done["lessons_dropped"], done["lessons_quarantined"]) == (0, 3)
    assert recalled("advice") == [("lesson", "often")]
    assert "failures=4, successes=1" in run("memory", "log")
    run("memory", "restore", "1")
    assert thoth("memory_forget")["lessons_quarantined"] == 0
    assert [e.title for e in entries.parse(root.quarantine.read_text())] == ["never", "sometimes"]
    text = root.lessons.read_text()
    assert text.startswith("Preface.\n") and text.endswith("Mine.\n\n### seldom\nAdvice.\n")


def test_two_processes_lose_no_count(root):
    thoth("remember_lesson", trigger="racing", advice="Lock.")
    code = (
        "import sys; from recurgent.tools import call\n"
        "call('thoth_memory_show'); print(flush=True); input()\n"
        "for _ in range(60):\n"
        "    call('thoth_lesson_outcome', {'signal': sys.argv[1], 'triggers': ['racing']})"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with (
        subprocess.Popen([sys.executable, "-c", code, "success"], **pipes) as one,
        subprocess.Popen([sys.executable, "-c", code, "failure"], **pipes) as other,
    ):
        one.stdout.readline(), other.stdout.readline()
        one.stdin.write(b"\n"), other.stdin.write(b"\n")
    assert (one.returncode, other.returncode) == (0, 0)
    assert "<!-- success: 60 / failure: 60 -->" in root.lessons.read_text()


def test_the_history_outlasts_a_torn_line_and_holds_no_secret(root):
    root.history.write_text('{"at_unix": 1, "op": "stage", "kind": "fact", "title": "a"}\n{"at_')
    key = "sk-" + "a1" * 12
    thoth("request_review", kind="fact", title="a", reason=f"KEY={key}")
    thoth("remember_fact", text=f"The key is {key}")
    assert ops() == ["stage", "request_review", "append"]
    assert key not in root.history.read_text() + root.facts.read_text()


def test_a_skill_is_recalled_once_it_is_accepted(root):
    body = "---\nname: fire-kiln\ndescription: >\n  Fire the\n  kiln\n---\nRamp slowly.\n"
    proposed = thoth("skill_propose", slug="../Fire Kiln", body=body, source_triggers=["firing"])
    assert proposed["path"] == str(root.skills / "fire-kiln.draft" / "SKILL.md")
    assert run("skills", "list") == "fire-kiln (draft): Fire the kiln\n" and not recalled("ramp")
    run("skills", "accept", "fire-kiln")
    assert recalled("ramp") == [("skill", "fire-kiln")]
    thoth("skill_propose", slug="fire-kiln", body="---\ndescription: Use: when hot\n---\nVent.")
    with pytest.raises(UsageError, match="--replace"):
        run("skills", "accept", "fire-kiln")
    run("skills", "accept", "fire-kiln", "--replace")
    [skill] = json.loads(run("skills", "list", "--json"))["skills"]
    assert (skill["description"], skill["draft"]) == ("Use: when hot", False)
    assert [file.read_text() for file in root.skills.glob(".replaced-*/*/SKILL.md")] == [body]


def test_installing_a_skill_copies_no_links(root, tmp_path):
    (source := tmp_path / "Glaze").mkdir()
    (source / "SKILL.md").write_text("Dip twice.", "utf-16")
    (source / "link").symlink_to(tmp_path)
    run("skills", "install", str(source))
    assert [path.name for path in (root.skills / "glaze").iterdir()] == ["SKILL.md"]
    assert recalled("dip") == [("skill", "glaze")]
    run("skills", "install")
    assert "memory-discipline: " in run("skills", "list")


def test_an_mcp_client_gets_structured_content_resources_and_prompts(root):
    words = ["-m", "recurgent", "mcp", "--tools", "thoth", "--root", "elsewhere"]
    server = mcp.StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))

    async def session():
        async with mcp.Client(server) as client:
            kept = await client.call_tool("thoth_remember_lesson", {"trigger": "a", "advice": "b"})
            read = await client.read_resource("thoth://memory/LESSONS.md")
            asked = await client.get_prompt("thoth.reflect", {"summary": "fired it"})
            return kept.structured_content, read.contents[0].text, asked.messages[0].content.text

    kept, lessons, prompt = asyncio.run(session())
    assert kept["path"] == str(Root("elsewhere").lessons) and kept["conflict"] is None
    assert lessons.endswith("### a\nb\n") and "fired it" in prompt


def test_a_fact_that_is_repeated_without_its_tags_is_not_kept_twice(root):
    thoth("remember_fact", text="Tokens expire", tags=["auth"])
    thoth("remember_fact", text="Tokens expire")
    assert root.facts.read_text().count("Tokens expire") == 1


@pytest.mark.parametrize("gap", ["\t", "\xa0"])
def test_any_gap_after_the_hashes_opens_an_entry(root, gap):
    root.facts.write_text(f"###{gap}Tokens expire\n", "utf-8")
    assert recalled("tokens") == [("fact", "Tokens expire")]


def test_git_is_given_the_facts_but_not_the_episodes(root):
    thoth("remember_fact", text="Tokens expire")
    recalled("a private question")
    require_git()
    subprocess.run(["git", "init", "-q"], check=True)
    listing = ["git", "ls-files", "--others", "--exclude-standard", ".thoth"]
    added = subprocess.check_output(listing, text=True)
    assert "MEMORY.md" in added and "episodes" not in added
