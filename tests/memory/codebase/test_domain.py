import json
import time
import tomllib
import types
import unicodedata
from email.utils import formatdate
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from blake3 import blake3
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from fake_services import send, serving
from recurgent import UsageError
from recurgent.cli.app import app
from recurgent.memory.codebase.domain.passages import RULES
from recurgent.memory.codebase.domain.rules import Rule
from recurgent.memory.codebase.domain.snapshots import Snapshot, SnapshotFolder
from recurgent.memory.codebase.root import Root

TOKEN = "0/a-token-of-no-known-shape"
DATABASE = "0123456789abcdef0123456789abcdef"
SNAPSHOT = Path(".recurgent/domain/shipping/_remote/file/ship-07.md")
RULE = {
    "id": "ship-07",
    "source_uri": "https://example.com/rules/ship-07",
    "context": "shipping",
    "kind": "invariant",
    "title": "Parcels stay under 30 kg",
    "body": "Heavier orders are split at the dépôt.",
    "updated_at": "2026-03-02T09:00:00.123456789Z",
    "tags": ["weight"],
}


@pytest.fixture(autouse=True)
def no_real_service(monkeypatch):
    monkeypatch.delenv("THOTH_ROOT", raising=False)
    for name in ("NOTION", "ASANA"):
        monkeypatch.setenv(f"{name}_TOKEN", TOKEN)
        monkeypatch.setenv(f"{name}_BASE_URL", "unset://")


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    clock = types.SimpleNamespace(sleep=taken.append, time=time.time)
    monkeypatch.setattr("recurgent.memory.codebase.domain.service.time", clock)
    return taken


def run(*args, status=0):
    done = CliRunner().invoke(app, args, catch_exceptions=False)
    assert done.exit_code == status, done.output
    assert TOKEN not in done.output
    return done.stdout


def sync(*args, status=0):
    return run("domain", "sync", *(args or ("--from", "specs")), status=status)


def write(name="a.toml", encoding="utf-8", newline="\n", **changes):
    Path("specs").mkdir(exist_ok=True)
    lines = [f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in (RULE | changes).items()]
    Path("specs", name).write_text("".join(lines), encoding, newline=newline)


def fields(path=SNAPSHOT):
    return tomllib.loads(path.read_text().split("+++\n")[1])


def accept(path=SNAPSHOT):
    path.write_text(path.read_text().replace('"proposed"', '"accepted"'))


def snapshots():
    return sorted(Path().glob(".recurgent/domain/*/_remote/*/*.md"))


def recalled(query):
    hits = json.loads(run("query", query, "--json"))["chunks"]
    return [hit for hit in hits if hit["source"] == "domain"]


def test_only_a_change_of_substance_undoes_an_acceptance():
    write()
    assert sync() == "[file] created=1 updated=0 unchanged=0 unmapped=0 redacted=0\n"
    content = f"{RULE['title']}\n{RULE['body']}\ninvariant".encode()
    assert fields()["source_hash"] == f"blake3:{blake3(content).hexdigest()}"
    accept()
    before = SNAPSHOT.stat().st_ino
    assert "unchanged=1" in sync() and SNAPSHOT.stat().st_ino == before
    write(tags=["mass"])
    assert "updated=1" in sync()
    assert (fields()["status"], fields()["tags"]) == ("accepted", ["mass"])
    write(body="Heavier orders are refused.")
    assert "updated=1" in sync() and fields()["status"] == "proposed"
    write(context="billing")
    sync()
    assert [path.parts[2] for path in snapshots()] == ["billing"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_files_as_other_editors_save_them_read_like_clean_ones(encoding):
    write()
    sync()
    write(encoding=encoding, newline="\r\n", kind="Invariant")
    Path("specs/a.toml").rename("specs/A.TOML")
    SNAPSHOT.write_text(
        SNAPSHOT.read_text().replace('"proposed"', '"Accepted"'), encoding, newline="\r\n"
    )
    assert "unchanged=1" in sync()
    assert [(hit["status"], "dépôt" in hit["body"]) for hit in recalled("parcels")] == [
        ("accepted", True)
    ]


def test_a_snapshot_of_thoths_stays_where_and_as_it_is():
    write(context="ops/shipping")
    path = Path(".thoth/domain/ops/shipping/_remote/file/ship-07.md")
    path.parent.mkdir(parents=True)
    text = (
        f'+++\nid = "ship-07"\nsource_hash = "{Rule(**RULE).digest()}"\ncontext = "ops/shipping"\n'
        'status = "accepted"\ntags = [\n    "weight",\n]\n+++\n\n# Parcels\n\nAre split.\n'
    )
    path.write_text(text)
    assert "unchanged=1" in sync() and path.read_text() == text
    assert [(hit["path"], hit["span"]) for hit in recalled("parcels")] == [
        (path.as_posix(), [11, 13])
    ]


@pytest.mark.parametrize("damage", [("version = 1", "version = 2"), ("tags = [", "tags = ")])
def test_a_newer_or_damaged_snapshot_is_left_alone(damage):
    write()
    sync()
    SNAPSHOT.write_text(text := SNAPSHOT.read_text().replace(*damage))
    write(body="Other.")
    assert "left as it is" in sync(status=1) and SNAPSHOT.read_text() == text


@pytest.mark.parametrize("name", ["..", "../../out", "a\\..\\b", ".", "NUL", "é" * 900, "a\0\nb"])
def test_no_name_leads_out_of_its_folder(name, tmp_path):
    write(context=name, id=name)
    assert "created=1" in sync() and "unchanged=1" in sync()
    assert [path.resolve() for path in snapshots()] == [*tmp_path.rglob("*.md")]
    assert fields(snapshots()[0])["context"] == name


def test_no_link_leads_out_either(tmp_path):
    write()
    (tmp_path / "out").mkdir()
    Path(".recurgent/domain").mkdir(parents=True)
    Path(".recurgent/domain/shipping").symlink_to(tmp_path / "out")
    assert "a link leads" in sync(status=1) and not [*(tmp_path / "out").iterdir()]


def test_ids_that_give_one_name_keep_a_file_each():
    for number, id in enumerate(["a/b", "a_b", "A_B"]):
        write(f"{number}.toml", id=id)
    assert "created=3" in sync() and "unchanged=3" in sync()
    assert len({path.name.lower() for path in snapshots()}) == 3


@pytest.mark.parametrize(
    "secret",
    [
        "KEY=sk-" + "a1" * 6,
        '"xoxb-' + "12" * 6 + '"',
        "(ghp_" + "x" * 12 + ")",
        "AKIA" + "B" * 16,
        "eyJ" + ".".join(["abcdefghij"] * 3),
        "card 4111 1111 1111 1111.",
        "4111111111111111 was used",
        TOKEN,
    ],
)
@pytest.mark.parametrize("field", ["title", "body", "context"])
def test_a_rule_with_a_secret_is_dropped(field, secret):
    write(**{field: secret})
    said = sync()
    assert "redacted=1" in said and "ship-07" in said and secret not in said
    assert not snapshots()


def test_what_only_resembles_a_secret_is_kept():
    write(
        body="A risk-assessment-form for 2021 2022 2023 2024: https://example.com/1205112233445566"
    )
    assert "created=1" in sync()


def test_bad_files_are_named_and_the_rest_are_synced():
    write()
    write("b.toml")
    write("c.toml", id="c", context=" ")
    write("d.toml", id="d", updated_at="soon")
    Path("specs/e.toml").write_text("title = ")
    summary, *errors = sync(status=1).splitlines()
    assert summary == "[file] created=1 updated=0 unchanged=0 unmapped=1 redacted=0"
    assert [error.split(":")[0].strip() for error in errors] == ["ship-07", "d.toml", "e.toml"]


def test_since_and_max_items():
    write()
    write("b.toml", id="b", updated_at="2026-05-01T00:00:00Z")
    assert "created=1" in sync("--from", "specs", "--since", "2026-04-01")
    assert "created=1 updated=0 unchanged=1" in sync("--from", "specs", "--since", "100 years")
    assert "Raise --max-items" in sync("--from", "specs", "--max-items", "1", status=1)


def test_exported_notes_go_in_under_a_context():
    Path("export").mkdir()
    Path("export/Refund notes.md").write_text("# Refund limit\n\nOver $500 needs a manager.")
    sync("--from", "export", "--context", "billing")
    assert [hit["symbol"] for hit in recalled("manager")] == ["Refund limit"]


@pytest.mark.parametrize(
    ("args", "advice"),
    [
        (["--source", "notebooklm"], "--source file"),
        (["--from", "missing"], "Check --from"),
        (["--from", "."], "has no rules"),
        (["--from", ".", "--since", "lately"], "not a time"),
        (["--source", "notion", "--from", "../users"], "32 hexadecimal"),
        (["--source", "asana", "--from", "1/../2"], "the number"),
        (["--source", "asana", "--from", "1"], "Set ASANA_TOKEN"),
    ],
)
def test_a_mistaken_command_is_told_the_way_out(args, advice, monkeypatch):
    monkeypatch.delenv("ASANA_TOKEN")
    with pytest.raises(UsageError, match=advice):
        sync(*args)


def test_recall_puts_accepted_rules_first_and_leaves_deprecated_ones_out():
    write(title="Refund limit", body="The refund limit is the limit of a refund.")
    sync()
    Path(".recurgent/domain/shipping/DOMAIN.md").write_text(
        "# Shipping\n\n## Proposed\n- A refund limit of $900.\n- Labels are blue.\n\n"
        "## Accepted\n\n### Lost parcels\nThey earn a refund.\n```\n## Proposed\n```\n\n"
        "## Deprecated\n### Old refund limit\nNone.\n"
    )
    first, *others = recalled("refund limit")
    assert (first["symbol"], first["status"], first["span"]) == (
        "Lost parcels",
        "accepted",
        [9, 13],
    )
    assert [hit["status"] for hit in others] == ["proposed"] * 2
    assert [4, 4] in [hit["span"] for hit in others]


@settings(max_examples=40)
@given(st.text(min_size=1).filter(str.strip), st.text(), st.lists(st.text(), max_size=2))
def test_any_rule_comes_back_as_it_was_written(tmp_path_factory, name, text, tags):
    root = Root(tmp_path_factory.mktemp("memory"))
    rule = Rule(id=name, context=f"{name}x", title=text, body=f"+++\n{text}", tags=tags)
    assert [SnapshotFolder(root, "file").put(rule) for _ in range(2)] == ["created", "unchanged"]
    [path] = RULES.paths(root)
    assert Snapshot.parse(path.read_text()).fields["tags"] == tags


@given(st.lists(st.sampled_from(["## Accepted", "### a", "- b", "  c", "```", "", "===", "> # d"])))
def test_each_passage_is_the_lines_that_it_names(lines):
    for passage in RULES.passages(Path("DOMAIN.md"), "\n".join(lines)):
        assert passage.body == "\n".join(lines[passage.span[0] - 1 : passage.span[1]])


def rich(text):
    return [{"type": "text", "plain_text": text}]


def block(kind, text="", id="", **content):
    content = content | {"rich_text": rich(text)}
    return {"object": "block", "id": id, "type": kind, "has_children": bool(id), kind: content}


def page(id, context="shipping", **more):
    properties = {
        "Name": {"type": "title", "title": rich("Rule ") + rich(id)},
        "Thoth.Context": {"type": "select", "select": context and {"name": context}},
        "Thoth.Kind": {"type": "rich_text", "rich_text": rich("Workflow")},
        "Thoth.Tags": {"type": "multi_select", "multi_select": [{"name": "ops"}]},
    }
    edited = "2026-03-02T09:00:00.000Z"
    return {"object": "page", "id": id, "last_edited_time": edited, "properties": properties} | more


def test_notion_loses_no_edit_of_the_same_minute_and_no_link(monkeypatch):
    uploaded = {"url": "https://files.example.com/signed?expires=1"}
    blocks = [
        block("heading_4", "Small print"),
        block("image", external={"url": "https://example.com/chart.png"}),
        block("image", file=uploaded),
        block("link_to_page", page_id="0123abcd-0000-0000-0000-00000000abcd"),
    ]
    filters = []

    def respond(handler):
        if handler.command == "POST":
            filters.append(json.loads(handler.rfile.read(int(handler.headers["Content-Length"]))))
        results = [page("a")] if handler.command == "POST" else blocks
        send(handler, {"data_sources": [{"id": "one"}], "results": results, "has_more": False})

    with serving(respond) as url:
        monkeypatch.setenv("NOTION_BASE_URL", url)
        said = sync("--source", "notion", "--from", DATABASE, "--since", "2026-03-02T09:00:40Z")
    assert "created=1" in said
    assert filters[0]["filter"]["last_edited_time"] == {"on_or_after": "2026-03-02T09:00:00+00:00"}
    [path] = RULES.paths(Root.find())
    assert path.read_text().endswith(
        "##### Small print\n\nhttps://example.com/chart.png\n\n"
        "https://www.notion.so/0123abcd00000000000000000000abcd\n"
    )


def test_notion_gives_pages_with_their_bodies(monkeypatch, pauses):
    struck = {"plain_text": "$300 ", "annotations": {"strikethrough": True}}
    linked = {"plain_text": "$500", "href": "https://example.com/cap"}
    lists = {
        "/data_sources/one/query": [page("a"), page("b", None), page("c", in_trash=True)],
        "/data_sources/two/query": [page("hidden"), page("d")],
        "/blocks/a/children": [
            block("heading_1", "Steps"),
            block("bulleted_list_item", "Weigh", id="inner"),
            block("code", "x = 1", language="python"),
            block("child_page", id="unasked", title="Appendix"),
            block("table", id="table"),
            block("unsupported", id="refused"),
            block("paragraph") | {"paragraph": {"rich_text": [*rich("Cap: "), struck, linked]}},
        ],
        "/blocks/inner/children": [block("to_do", "twice", checked=True)],
        "/blocks/table/children": [
            block("table_row", cells=[rich("kg"), rich("a|b")]),
            block("table_row", cells=[rich("30\nnet"), []]),
        ],
        "/blocks/d/children": [],
    }
    asked = []

    def respond(handler):
        url = urlsplit(handler.path)
        given = dict(parse_qsl(url.query))
        if handler.command == "POST":
            given = json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))
        asked.append((url.path, given, handler.headers))
        if len(asked) == 3:
            send(handler, {"code": "rate_limited"}, 429, {"Retry-After": 75})
        elif url.path == f"/databases/{DATABASE}":
            send(handler, {"data_sources": [{"id": "one"}, {"id": "two"}]})
        elif url.path not in lists:
            send(handler, {"object": "error", "message": "Could not find block."}, 404)
        else:
            start = int(given.get("start_cursor", 0))
            more = start + 2 < len(lists[url.path])
            reply = {"has_more": more, "next_cursor": str(start + 2) if more else None}
            if "two" in url.path:
                reply["request_status"] = {"type": "incomplete"}
            send(handler, reply | {"results": lists[url.path][start : start + 2]})

    with serving(respond) as url:
        monkeypatch.setenv("NOTION_BASE_URL", url)
        address = f"https://example.com/Rules-{DATABASE}?v={'f' * 32}"
        said = sync(
            "--source", "notion", "--from", address, "--since", "2026-01-01T00:00Z", status=1
        )
    assert "created=2 updated=0 unchanged=0 unmapped=1" in said
    assert "hidden: Notion answered 404" in said and "two: Notion cut the list short" in said
    assert pauses == [75]
    assert asked[1][1]["filter"]["last_edited_time"] == {"on_or_after": "2026-01-01T00:00:00+00:00"}
    assert {(headers["Authorization"], headers["Notion-Version"]) for *_, headers in asked} == {
        (f"Bearer {TOKEN}", "2025-09-03")
    }
    first = snapshots()[0]
    assert (fields(first)["kind"], fields(first)["tags"]) == ("workflow", ["ops"])
    assert first.read_text().endswith(
        "# Rule a\n\n## Steps\n\n- Weigh\n\n  - [x] twice\n\n```python\nx = 1\n```\n\n"
        "Appendix\n\n| kg | a\\|b |\n| --- | --- |\n| 30 net |  |\n\n"
        "Cap: ~~$300~~ [$500](https://example.com/cap)\n"
    )


def task(gid):
    return {
        "gid": gid,
        "name": "Refund limit",
        "notes": "Over $500 needs a manager.",
        "permalink_url": f"https://example.com/0/1/{gid}",
        "modified_at": "2026-03-02T09:00:00.000Z",
        "tags": [{"name": "money"}],
        "custom_fields": [
            {"name": "Thoth.Context", "enum_value": {"name": "billing"}},
            {"name": "Thoth.Kind", "enum_value": None, "text_value": "glossary"},
        ],
    }


FIRST_PAGE = ({"data": [task("1205112233445566")], "next_page": {"offset": "a+b="}},)


@pytest.fixture
def asana(monkeypatch, pauses):
    """Syncs from a server that gives these replies in turn, and then repeats the last."""

    def sync_from(*replies, status=0):
        asked = []

        def respond(handler):
            asked.append(urlsplit(handler.path))
            send(handler, *replies[min(len(asked), len(replies)) - 1])

        with serving(respond) as url:
            monkeypatch.setenv("ASANA_BASE_URL", url)
            return sync("--source", "asana", "--project-id", "77", status=status), asked

    return sync_from


def test_asana_is_paged_within_its_rate_limit(asana, pauses):
    limited = ({}, 429, {"Retry-After": formatdate(time.time() + 300, usegmt=True)})
    said, asked = asana(FIRST_PAGE, limited, ({}, 503), ({"data": [task("2")], "next_page": None},))
    assert "created=2" in said and 100 < pauses[0] <= 300 and len(pauses) == 2
    query = dict(parse_qsl(asked[-1].query))
    assert (asked[-1].path, query["offset"], query["limit"]) == (
        "/projects/77/tasks",
        "a+b=",
        "100",
    )
    assert "custom_fields.enum_value.name" in query["opt_fields"].split(",")
    assert [fields(path)["kind"] for path in snapshots()] == ["glossary"] * 2
    assert not any(TOKEN in path.read_text() for path in snapshots())


@pytest.mark.parametrize(
    ("reply", "reason", "requests"),
    [
        (({"errors": [{"message": f"Bad token {TOKEN}"}]}, 401), "Check ASANA_TOKEN", 2),
        (({}, 429, {"Retry-After": 86400}), "Sync again in 86,400 s", 2),
        (({}, 500), "answered 500", 7),
        (({}, 302, {"Location": "/elsewhere"}), "answered 302", 2),
        ((b"<html>",), "unknown form", 2),
        (({"data": 3},), "unknown form", 2),
        (FIRST_PAGE, "without end", 2),
    ],
)
def test_a_failing_service_costs_none_of_the_rules_before(asana, reply, reason, requests):
    said, asked = asana(FIRST_PAGE, reply, status=1)
    assert "created=1" in said and reason in said and len(asked) == requests


@pytest.mark.parametrize("opening", ["title: Weights\n---\n", "tags: [a]\n---\n\n# Weights\n"])
def test_an_exported_note_s_front_matter_is_no_part_of_its_rule(opening):
    Path("export.md").write_text(f"---\n{opening}Under 30 kg.\n")
    sync("--from", "export.md", "--context", "shipping")
    text = SNAPSHOT.with_name("export.md").read_text()
    assert text.endswith("+++\n\n# Weights\n\nUnder 30 kg.\n")


def test_front_matter_above_rules_written_by_hand_is_no_rule():
    text = "---\nowner: ops\n---\n- No cash refunds.\n"
    [rule] = RULES.passages(Path("DOMAIN.md"), text)
    assert (rule.body, rule.span) == ("- No cash refunds.", (4, 4))


def test_a_rule_that_is_saved_with_decomposed_accents_is_unchanged():
    write()
    sync()
    write(body=unicodedata.normalize("NFD", RULE["body"]))
    assert "unchanged=1" in sync()
