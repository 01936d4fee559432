"""Recall across kinds, the memory folder and its config, and the commands."""

import asyncio
import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mcp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recurgent import UsageError, tools
from recurgent.memory.codebase import config, episode_source
from recurgent.memory.codebase import recall as recall_module
from recurgent.memory.codebase.root import Root
from recurgent.memory.codebase.scaffold import config_text
from recurgent.memory.codebase.sources import Files, Passage

RECURGENT = [sys.executable, "-m", "recurgent"]
SAVED_AS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


def run(*arguments):
    return subprocess.run([*RECURGENT, *arguments], capture_output=True, text=True)


def recall(query, **more):
    return tools.call("thoth_recall", {"query": query, **more})["chunks"]


@pytest.fixture
def project():
    Path("shipping.py").write_text("def split(parcel):\n    return parcel.kg > MAX_WEIGHT\n")
    Path("billing.py").write_text("def refund(order):\n    'Café \x1b[31m'\n")
    tools.call("thoth_index")


@pytest.fixture
def rules(monkeypatch):
    """A file whose lines are rules, each after its status; and a log that always matches."""

    def passages(_path, text):
        for number, line in enumerate(text.splitlines(), 1):
            status, body = line.split(": ")
            yield Passage("", body, (number, number), status)

    def log(_root, query, limit):
        return [Passage("", query, (n, n)) for n in range(limit)]

    path = Path("rules").absolute()
    monkeypatch.setattr(recall_module, "RULES", Files("domain", lambda _: [path], passages))
    monkeypatch.setattr(episode_source, "search", log)
    return path


def test_accepted_rules_come_before_proposed_ones_that_match_better(project, rules):
    rules.write_text("proposed: split parcel weight\naccepted: a parcel has a label on its top")
    hits = recall("split parcel weight")
    found = [(hit["status"], hit["id"]) for hit in hits if hit["source"] == "domain"]
    assert found == [("accepted", "rules:2-2"), ("proposed", "rules:1-1")]
    assert [hit["score"] for hit in hits] == sorted((hit["score"] for hit in hits), reverse=True)
    assert {hit["source"] for hit in hits} == {"code", "domain", "episode"}
    assert recall("split parcel weight") == hits


def by_meaning(monkeypatch, model):
    monkeypatch.setenv("RECURGENT_EMBEDDINGS", model)
    Path(".recurgent/config.toml").write_text("[index]\nembeddings = true")


def files_found(query):
    return [hit["path"] for hit in recall(query) if hit["source"] != "episode"]


@pytest.mark.model
def test_with_embeddings_a_question_need_share_no_word_with_the_code(project, monkeypatch):
    question = "give a customer their money back"
    assert tools.call("thoth_index")["embedded"] == 0
    assert files_found(question) == []
    by_meaning(monkeypatch, "Xenova/all-MiniLM-L6-v2")
    assert tools.call("thoth_index")["embedded"] == 2
    assert files_found(question) == ["billing.py"]
    assert files_found(f'"{question}"') == files_found("volcanic eruptions") == []

    Path("billing.py").rename("payments.py")
    tools.call("thoth_index")
    assert files_found(question) == ["payments.py"]
    Path(".recurgent/MEMORY.md").write_text("### Lava flows from the crater\n")
    assert files_found("volcanic eruptions") == [".recurgent/MEMORY.md"]


def test_without_its_model_indexing_says_so_and_recall_goes_by_words(project, monkeypatch, capsys):
    by_meaning(monkeypatch, "off")
    Path("labels.py").write_text("def label(): ...")
    with pytest.raises(tools.ToolError, match="RECURGENT_EMBEDDINGS is off"):
        tools.call("thoth_index")
    assert files_found("label") == ["labels.py"]
    assert "Recalling by words alone" in capsys.readouterr().err


def test_memory_files_are_noticed_when_they_change_break_or_go(rules, capsys):
    def bodies():
        return [hit["body"] for hit in recall("kiln") if hit["source"] == "domain"]

    for text in ("kiln one", "kiln number two"):
        rules.write_text(f"accepted: {text}")
        assert bodies() == [text]
    rules.unlink()
    assert bodies() == []
    rules.write_text("kiln")
    assert bodies() == []
    assert "is left out of recalls" in capsys.readouterr().err


def test_episodes_do_not_crowd_out_the_rest(rules):
    rules.write_text("accepted: kiln\n" * 20)
    assert sum(hit["source"] == "episode" for hit in recall("kiln")) <= 2


@given(st.text("aB_.:`(\"'* NOT%\0é温", min_size=1).filter(str.strip))
def test_no_query_is_an_error(project, query):
    assert len(recall(query, top_k=1)) <= 1


def test_the_folder_is_chosen_then_named_then_found(monkeypatch):
    assert Root.find().path.name == ".recurgent"
    for name in (".thoth", ".recurgent"):
        Path(name).mkdir()
        assert Root.find().path == Path.cwd() / name
    monkeypatch.setenv("RECURGENT_ROOT", "named")
    assert (Root.find().path.name, Root.find("chosen").path.name) == ("named", "chosen")


def test_the_lock_excludes_others_and_may_be_nested():
    Path("count").write_text("0")

    def add(_):
        with Root.find().locked(), Root.find().locked():
            Path("count").write_text(str(int(Path("count").read_text()) + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(40)))
    assert Path("count").read_text() == "40"


@pytest.mark.parametrize("encoding", SAVED_AS)
def test_the_config_reads_however_it_was_saved(encoding):
    text = '# Café\r\n[Discipline]\r\nmode = "STRICT"\r\nlater = 1\r\n[memory]\r\ndecay_floor = 0'
    Path("config.toml").write_bytes(text.encode(encoding))
    assert config.load(Root(".")) == config.Config(
        config.Memory(decay_floor=0), config.Discipline(mode="strict")
    )


@pytest.mark.parametrize(
    "line", ['mode = "hard"', "gate_window_secs = nan", "global_fallback = 1", "mode ="]
)
def test_a_broken_config_is_refused(line):
    Path("config.toml").write_text(f"[discipline]\n{line}")
    with pytest.raises(UsageError, match=r"config\.toml cannot be read"):
        config.load(Root("."))


@given(st.lists(st.text(st.characters(exclude_categories=["Cs", "Cc"]))), st.floats(0, 1))
def test_a_written_config_reads_back(ignore, floor):
    written = config.Config(config.Memory(lesson_floor=floor), index=config.Index(tuple(ignore)))
    assert config.parse(config_text(written)) == written


def test_the_config_is_light_to_import():
    check = "import sys, recurgent.memory.codebase.config; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", check], text=True).split()
    assert not {"pydantic", "typer", "structlog", "filelock", "inspect"} & set(loaded)


def test_init_leaves_what_exists():
    Path("m").mkdir()
    Path("m/MEMORY.md").write_text("mine")
    assert "wrote config.toml, LESSONS.md" in run("init", "--root", "m").stdout
    assert Path("m/MEMORY.md").read_text() == "mine"


def test_query_shows_paths_and_inert_text(project):
    shown = run("query", "cafe", "refunds").stdout
    assert shown.startswith("billing.py:1-2 [code] refund\n")
    assert "\x1b" not in shown
    assert "Run `recurgent index`" in run("query", "x", "--root", "nowhere").stderr


@pytest.mark.parametrize("encoding", SAVED_AS)
def test_eval_reads_any_gold_file_and_does_not_count_the_file_itself(project, encoding):
    gold = """[[query]]\r\nq = "café"\r\nexpect_path = ["BILLING"]\r
        [[query]]\r\nq = "parcels"\r\nexpect_text = "max_weight"\r
        [[query]]\r\nq = "unicorn"\r\nexpect_text = ["unicorn"]"""
    Path("gold.toml").write_bytes(gold.encode(encoding))
    tools.call("thoth_index")
    result = run("eval", "--gold", "gold.toml", "--json")
    assert [each["hit"] for each in json.loads(result.stdout)["queries"]] == [True, True, False]
    assert result.returncode == 0


def test_eval_fails_on_a_miss_and_explains_a_bad_file(project):
    Path("gold").write_text('[[query]]\nq = "parcel"')
    missed = run("eval", "--gold", "gold")
    assert (missed.returncode, missed.stdout) == (1, "MISS  parcel\n0 of 1 in the top 8 (0%)\n")
    Path("gold").write_text("[[query]]\nq = 3")
    assert "query 1 q: Input should be a valid string" in run("eval", "--gold", "gold").stderr


@pytest.mark.posix("SIGINT for another process")
def test_watch_follows_changes(project):
    with subprocess.Popen([*RECURGENT, "watch"], stdout=subprocess.PIPE, text=True) as watcher:
        try:
            assert "2 files" in watcher.stdout.readline()
            Path("billing.py").rename("money.py")
            assert "(1 read, 1 removed)" in watcher.stdout.readline()
        finally:
            watcher.send_signal(signal.SIGINT)
    assert watcher.returncode == 0
    assert recall("refund")[0]["path"] == "money.py"


def test_a_server_keeps_to_its_root_and_its_project(home, tmp_path):
    Path("a.py").write_text("kiln = 1")
    arguments = [*RECURGENT[1:], "mcp", "--root", str(tmp_path / "memory")]
    env = {"RECURGENT_HOME": str(home), "RECURGENT_EMBEDDINGS": "off"}
    server = mcp.StdioServerParameters(
        command=sys.executable, args=arguments, env=env, cwd=Path.cwd()
    )

    async def use():
        async with mcp.Client(server) as client:
            outside = await client.call_tool("thoth_index", {"path": ".."})
            await client.call_tool("thoth_index", {})
            return outside, await client.call_tool("thoth_recall", {"query": "kiln"})

    outside, found = asyncio.run(use())
    assert outside.is_error
    assert "--read" in outside.content[0].text
    assert found.content[0].text.startswith("a.py:1-1 [code]\n    kiln = 1")
    assert (tmp_path / "memory").is_dir()
    assert not Path(".recurgent").exists()
