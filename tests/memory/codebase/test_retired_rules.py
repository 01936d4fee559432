"""A rule that a person or its source has retired is never recalled as accepted."""

import json
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from fake_services import send, serving
from recurgent import UsageError
from recurgent.cli.app import app
from recurgent.memory.codebase.domain.passages import RULES
from recurgent.tools import call

DOMAIN = Path(".recurgent/domain")
ONE, OTHER = "1" * 32, "2" * 32


@pytest.fixture(autouse=True)
def no_real_service(monkeypatch):
    monkeypatch.delenv("THOTH_ROOT", raising=False)
    for name in ("NOTION", "ASANA"):
        monkeypatch.setenv(f"{name}_TOKEN", "a-token-of-no-known-shape")
        monkeypatch.setenv(f"{name}_BASE_URL", "unset://")


def run(*words, status=0):
    done = CliRunner().invoke(app, words, catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stdout


def sync(place="specs", *more, status=0):
    return run("domain", "sync", "--from", place, *more, status=status)


def write(path, text=None, more=""):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    usual = f'context = "billing"\ntitle = "Refunds {path.stem}"\n{more}'
    path.write_text(text or usual, "utf-8")


def accept_all():
    for path in DOMAIN.rglob("*.md"):
        path.write_text(path.read_text().replace('"proposed"', '"accepted"'))


def hits():
    found = call("thoth_recall", {"query": "refunds"})["chunks"]
    return [hit for hit in found if hit["source"] == "domain"]


def accepted():
    return {hit["symbol"].split()[-1] for hit in hits() if hit["status"] == "accepted"}


def standing(text, name="DOMAIN.md"):
    return [it.status for it in RULES.passages(Path(name), text) if "cash" in it.body]


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"# Billing\n## Accepted\n- Cards.\n\n{heading}\n\n{rule}\n"
            for rule in ("- No cash.", "### Refunds\nNo cash.")
            for heading in (
                *("## 3. Deprecated", "## Rejected", "##\xa0Deprecated", "##Deprecated"),
                *("## IV. Retired rules", "## ❌ **Superseded**:", "## Deprecated / Rejected"),
                *("## Obsolete (do not use)", "Withdrawn\n---", "## Old caps - deprecated"),
            )
        ),
        "---\nstatus: deprecated\n---\n## Accepted\n- No cash.",
        "\n---\nStatus:\n  - Retired\ntitle: a: b\n---\n- No cash.",
        '+++\nstatus = "Rejected."\n+++\n# No cash',
        "### No cash\nstatus: deprecated",
        "### No cash\n**Status:** Superseded by refund-03",
        "### No cash\n\n| a | b |\n|---|---|\n| Status | Rejected |",
        "### No cash\n<!-- status: deprecated -->",
        "### No cash\n\nDeprecated.",
        "### No cash (deprecated)",
        "### No cash\nStatus: Deprecated. Use the newer rule instead",
        "### ~~No cash~~",
        "- ~~No cash.~~",
        "### <del>No cash</del>",
        "### No cash #deprecated",
        "%%\n### No cash\n%%",
        "| Rule | Status |\n|---|---|\n| No cash | deprecated |\n| Cards | accepted |",
        "- [DEPRECATED] No cash.",
        "- No cash.\n  - status: rejected",
        "**Accepted**\n- Cards.\n\n**Deprecated**\n- No cash.",
        "# Refunds\n* Status: rejected\n## Decision\nNo cash.",
        "# Refunds\n## Status\nSuperseded by 7\n## Decision\nNo cash.",
        "## Accepted\n### Cards\n<!--\n### No cash\n-->",
        "## Deprecated\n### Accepted\n- No cash.",
    ],
)
def test_a_retired_rule_is_left_out(text):
    assert standing(text) == []


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("## 1. Accepted\n- No cash.\n## 2. Rejected\n- Cheques.", "accepted"),
        ("## Rejected\n- Cheques.\n## Approved\n###\xa0No cash", "accepted"),
        ("## 2) Proposed rules\n- No cash.", "proposed"),
        ("## Proposed\n### No cash\nStatus: active", "proposed"),
        ("### Cheques\nStatus: deprecated\n### No cash", "accepted"),
        ("- ~~Cheques.~~\n- No cash, not ~~$5~~ nor $9.", "accepted"),
        ("### Rejected payments are never repaid in cash", "accepted"),
        ("# Rejected payments\n## Accepted\n- No cash.", "accepted"),
        ("- Status: the state of a cash order", "accepted"),
        ("- Rejected: a cash order that the bank refused", "accepted"),
        ("### No cash\n```yaml\nstatus: deprecated\n```", "accepted"),
    ],
)
def test_a_rule_in_force_keeps_its_status(text, status):
    assert standing(text) == [status]


def test_a_folder_or_a_file_may_be_named_for_a_status():
    assert standing("- No cash.", "deprecated/a.md") == standing("- No cash.", "Rejected.md") == []


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("## Accepted\n- Cards.\n## Parked\n### Refunds", "Parked"),
        ("### Refunds\nStatus: no longer used", "no longer used"),
        ("## Deprecated in the spring release\n- Refunds", "Deprecated in the spring release"),
        ("### Refunds\nSuperseded by a1.", "Superseded by a1."),
        ("### Refunds\n> [!warning] Deprecated", "[!warning] Deprecated"),
        ("## Depricated\n### Refunds", "Depricated"),
        ("## Rejected ideas\n- Refunds", "Rejected ideas"),
        ("---\nstatus: on ice\n---\n- Refunds", "on ice"),
        ('+++\nstatus = "acepted"\n+++\n# Refunds', "acepted"),
    ],
)
def test_an_unknown_status_is_named_and_not_accepted(text, word, capsys):
    write(DOMAIN / "billing/DOMAIN.md", text)
    [hit] = hits()
    assert hit["status"] == "proposed"
    assert f"`{word}`" in hit["body"] and f"`{word}`" in capsys.readouterr().err


@given(st.lists(st.sampled_from(["### a", "- b", "c", "", "Accepted", "#### Accepted", "> d"])))
def test_nothing_under_a_retired_heading_comes_back(lines):
    assert not [*RULES.passages(Path("DOMAIN.md"), "\n".join(["## Rejected", *lines]))]


@pytest.mark.parametrize("kind", ["invariant.", " Invariant\\u00a0", "**invariant**"])
def test_a_kind_is_read_through_its_punctuation(kind):
    write("specs/a.toml", more=f'kind = "{kind}"')
    sync()
    assert 'kind = "invariant"' in next(DOMAIN.rglob("a.md")).read_text()


@pytest.mark.parametrize(
    ("line", "named"), [('kind = "invarient"', "`invarient` is unknown"), ('bdy = "x"', "`body`")]
)
def test_an_unknown_kind_or_a_misspelt_key_is_named(line, named):
    write("specs/a.toml", more=line)
    assert named in sync(status=1) and not hits()


@pytest.fixture
def specs():
    write("specs/a.toml"), write("specs/b.toml")
    sync(), accept_all()


def test_a_deleted_rule_is_retired_until_it_returns(specs):
    Path("specs/a.toml").unlink()
    assert json.loads(sync("specs/../specs/", "--json"))["retired"] == ["a"]
    assert accepted() == {"b"} and len(hits()) == 1 and "retired" not in sync()
    Path("specs/b.toml").unlink()
    assert "b: retired" in sync() and not hits()
    write("specs/a.toml"), write("specs/b.toml", more='body = "Changed."')
    sync()
    assert accepted() == {"a"} and len(hits()) == 2


def test_a_clone_retires_what_another_synced(specs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path.cwd(), tmp_path / "clone"))
    Path("specs/a.toml").unlink()
    sync()
    assert accepted() == {"b"}


def test_no_partial_failed_or_other_listing_retires_a_rule(specs):
    write("specs/c.md", "# Refunds c"), write("specs/d.toml")
    sync("specs", "--context", "billing"), accept_all(), sync()
    Path("specs/a.toml").unlink()
    sync("specs", "--since", "100 years"), sync("specs/b.toml")
    sync("specs", "--max-items", "1", status=1)
    write("other/e.toml"), sync("other")
    write("specs/b.toml", "title = "), sync(status=1)
    Path("specs/b.toml").unlink(), Path("specs/b.toml").symlink_to("unmounted"), sync(status=1)
    Path("specs").rename("away")
    with pytest.raises(UsageError, match="cannot be read"):
        sync()
    assert accepted() == {*"abcd"}


def test_a_rule_follows_its_file_to_another_folder(specs):
    write("other/a.toml"), sync("other"), Path("specs/a.toml").unlink(), sync()
    Path("specs").rename("renamed"), write("renamed/c.toml"), sync("renamed")
    assert accepted() == {"a", "b"}
    Path("renamed/b.toml").unlink(), sync("renamed")
    assert accepted() == {"a"}


def test_another_folders_rule_of_the_same_id_does_not_take_its_place(specs):
    write("other/a.toml", 'context = "shipping"\ntitle = "Parcels"')
    assert "specs has this id too" in sync("other", status=1) and accepted() == {"a", "b"}


def test_a_rule_of_no_known_origin_is_named_and_stays(specs):
    (DOMAIN / "origins.json").unlink(), Path("specs/a.toml").unlink()
    assert "a: its origin is not known" in sync() and accepted() == {"a", "b"}


def test_a_newer_record_of_origins_is_refused(specs):
    write(DOMAIN / "origins.json", '{"version": 2}')
    with pytest.raises(UsageError, match="newer format"):
        sync()


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.toml", 'title = "Refunds a"', 'title = "Refunds a"\nStatus = "Deprecated"'),
        ("a.md", "#\xa0Refunds a", "---\nstatus: rejected\n---\n# Refunds a"),
        ("a.md", "# Refunds a", "# Refunds a\n\nOwner: Mara\nStatus: Superseded\n"),
    ],
)
def test_a_source_can_retire_its_rule(name, before, after):
    write(f"specs/{name}", before), sync("specs", "--context", "billing"), accept_all()
    assert accepted() == {"a"}
    write(f"specs/{name}", after)
    assert "a: retired" in sync("specs", "--context", "billing") and not hits()


def test_a_rewritten_snapshot_can_be_had_back(specs):
    path = next(DOMAIN.rglob("a.md"))
    path.write_text(before := path.read_text() + "\nAsk Mara first.\n")
    write("specs/a.toml", 'context = "shipping"\ntitle = "Refunds anew"')
    again = run(*re.search("Undo: recurgent (.*)", sync())[1].split())
    assert path.read_text() == before and len(hits()) == 2
    run(*re.search("Undo: recurgent (.*)", again)[1].split())
    assert "anew" in next(DOMAIN.rglob("a.md")).read_text()


@pytest.mark.parametrize("source", ["notion", "asana"])
def test_only_a_whole_listing_of_its_own_place_retires_a_services_rule(source, monkeypatch):
    listed, fails = {ONE: ["a", "b", "c"], OTHER: ["c"]}, []

    def record(id):
        properties = {
            "Name": {"title": [{"plain_text": f"Refunds {id}"}]},
            "Thoth.Context": {"select": {"name": "billing"}},
        }
        page = {"object": "page", "id": id, "last_edited_time": "2026-03-02T09:00:00Z"}
        fields = [{"name": "Thoth.Context", "text_value": "billing"}]
        task = {"gid": id, "name": f"Refunds {id}", "custom_fields": fields}
        return page | task | {"properties": properties}

    def respond(handler):
        handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        kind, place = re.findall(r"\w+", handler.path)[:2]
        records = [*map(record, listed.get(place, ()))]
        reply = {"data_sources": [{"id": place}], "results": records, "data": records}
        is_refused = fails and kind != "databases"
        send(handler, reply | {"has_more": False}, 403 if is_refused else 200)

    with serving(respond) as url:
        monkeypatch.setenv(f"{source.upper()}_BASE_URL", url)
        sync(ONE, "--source", source), accept_all(), sync(OTHER, "--source", source)
        listed[ONE] = ["b"]
        sync(ONE, "--source", source, "--since", "2026-01-01")
        fails.append(True), sync(ONE, "--source", source, status=1), fails.clear()
        assert accepted() == {*"abc"}
        sync(f"https://example.com/Rules-{ONE}" if source == "notion" else ONE, "--source", source)
        assert accepted() == {*"bc"}
