"""Our parsers: any input is read or refused, in time that grows with its length and no faster."""

import contextlib
import datetime
import json
import time

import hypothesis
import pytest
from hypothesis import strategies as st
from typer.testing import CliRunner

from recurgent import Agent, RecurgentError, tools
from recurgent.cli.app import app
from recurgent.memory.codebase import entries
from recurgent.memory.conversations.markdown import turns_in
from recurgent.memory.notes import frontmatter, markdown
from recurgent.programs import program
from recurgent.reasoning.engines import arguments, equations, formulas, statements
from recurgent.reasoning.workflows import references
from recurgent.runtime.generation import replies
from recurgent.sandbox.shared.wire import Codec, WireError
from recurgent.search.queries import Query
from recurgent.signatures import loose_json
from recurgent.storage.redaction import redact_secrets
from recurgent.testing import ScriptedProvider
from recurgent.tools import context

from .furnishing import AnyAnswer, Home
from .harness import SEED, scaled
from .values import ODD_TEXTS, damaged_text, spoiled

LENGTHS = (900, 9000)
NOTE = "---\ntitle: A\ntags: [b, 'c']\nd:\n  e: &f 1\n---\n# G\n- [h] i #j (k)\n- l [[M|n]] `o`\n"
#: Each parser, and a sample whose pieces make its input.
PARSERS = {
    "formula": (formulas.parse, "forall x. (P(x) & ~Q -> x ^ 2 + 1.5 >= -y / 3) <-> R | true"),
    "statement": (lambda text: statements.read([text]), "If all men are mortal, then not P or Q."),
    "argument": (lambda text: arguments.read([text]), "P -> Q. No cat is a dog!\nTherefore, Q."),
    "equation": (equations.Equation, "max(a, 2) ** -b // 3 if not c < 1e3 and d else log(e) % 0"),
    "front matter": (frontmatter.parse, NOTE),
    "metadata": (lambda text: frontmatter.setting(text, {"tags": ["x"], "y": 1}), NOTE),
    "note": (lambda text: (markdown.graph_of(text), markdown.headings(text, 0)), NOTE),
    "entries": (entries.parse, "### A\n```b\n```\ntags: c, d\n<!-- success: 1 / failure: 2 -->\n"),
    "conversation": (
        lambda text: turns_in(text, datetime.date(2026, 1, 1)),
        "---\nformat: 1\n---\n### 10:30\n\n**User:** Hello <!-- a -->\n\n> more ^b\n",
    ),
    "query": (lambda text: Query(text, bool).expressions(True), '"a b"* AND (c-d OR NOT 陶器\'s)'),
    "reference": (
        lambda text: references.fill(text, {"a": {"b": [{"c": 1}]}}),
        "{{a.b.0.c}} {{ a.b[0] }} {{a.b.*.c}} $a",
    ),
    "reply": (
        lambda text: program.check(replies.with_imports(replies.code_in(text, "f"), ()), "f"),
        'Here:\n```python\ndef f(self, a):\n    """b"""\n    return math.pi + self.c[a]\n```\n',
    ),
    "answer": (loose_json.object_in, 'So:\n```json\n{"a": [1]}\n```\n'),
    "secrets": (redact_secrets, "password: 'a1' Bearer sk-b ://c:d@e KEY=eyJf.g -----BEGIN h"),
}


def fuzzing(count):
    checks = list(hypothesis.HealthCheck)
    settings = hypothesis.settings(
        max_examples=scaled(count), deadline=None, database=None, suppress_health_check=checks
    )
    return lambda test: hypothesis.seed(SEED)(settings(test))


def texts_like(sample):
    cut = st.integers(0, len(sample))
    piece = st.builds(lambda a, b: sample[a:b], cut, cut)
    noise = st.sampled_from(ODD_TEXTS) | st.text(st.characters(), max_size=3)
    edited = st.builds(lambda a, b, n: sample[:a] + b + sample[a + n :], cut, noise | piece, cut)
    return edited | st.lists(piece | noise, max_size=8).map("".join)


@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")
@pytest.mark.parametrize("name", PARSERS)
@fuzzing(600)
@hypothesis.given(st.data())
def test_text_is_read_or_refused(name, data):
    parse, sample = PARSERS[name]
    with contextlib.suppress(RecurgentError):
        parse(data.draw(texts_like(sample)))


def cpu_seconds(parse, text):
    started = time.thread_time()
    with contextlib.suppress(RecurgentError):
        parse(text)
    return time.thread_time() - started


def slow_pieces(parse, sample, chance, count):
    """A pattern that backtracks shows on a long run of one piece, after a valid beginning."""
    shapes = [(at, size) for at in range(len(sample)) for size in (1, 2, 4, 8, 20)]
    slow = {}
    for at, size in chance.sample(shapes, min(len(shapes), scaled(count))):
        short, long = (sample[:at] + sample[at : at + size] * (n // size) + "?" for n in LENGTHS)
        if (seconds := cpu_seconds(parse, long)) > 0.1 and (
            min(seconds, cpu_seconds(parse, long)) > 30 * cpu_seconds(parse, short)
        ):
            slow[sample[:at], sample[at : at + size]] = round(seconds, 2)
    return slow


@pytest.mark.parametrize("name", PARSERS)
def test_repeating_any_piece_costs_in_proportion(name, chance, clean_heap):
    assert not slow_pieces(*PARSERS[name], chance, 150)


VALUES = st.recursive(
    st.one_of(
        *(st.none(), st.integers(), st.floats(), st.text(), st.binary(), st.fractions()),
        *(st.decimals(), st.uuids(), st.datetimes(), st.timedeltas(), st.complex_numbers()),
        st.builds(range, st.integers(0, 9)),
    ),
    lambda inner: st.one_of(
        st.lists(inner), st.tuples(inner), st.dictionaries(st.integers() | st.text(), inner)
    ),
    max_leaves=5,
)


@fuzzing(1500)
@hypothesis.given(VALUES, st.randoms(use_true_random=True))
def test_a_damaged_tree_is_unpacked_or_refused(value, chance):
    codec = Codec()
    tree = codec.pack([value, markdown.Relation("a", value, None)])
    with contextlib.suppress(WireError):
        Codec().unpack(spoiled(tree, chance))


def outcome(name, arguments):
    try:
        return tools.call(name, arguments)
    except tools.ToolError as error:
        assert error.code != "INTERNAL_ERROR", (name, error)


def test_a_damaged_export_is_imported_or_refused(chance):
    with context.within(context.Context({"provider": AnyAnswer()})):
        home = Home(chance)
        home.furnish(), home.end_sessions()
        exported = json.loads(tools.call("export-session")["export_data"])
        for _ in range(scaled(300)):
            text = json.dumps(spoiled(exported, chance))
            strategy = chance.choice(["merge", "replace", "replace"])
            if outcome("import-session", {"export_data": text, "merge_strategy": strategy}):
                # What got in must not break whatever reads it later.
                for name in ("export-session", "get-metrics", "list-branches", "history"):
                    outcome(name, {})
                outcome("get-calibration-report", {}), outcome("search-trajectories", {})
                outcome("get-causal-graph", {"graph_id": "causal-graph-1"})
                outcome("think", {"content": "Cool it slowly", "mode": "tree"})


def test_damaged_log_lines_are_passed_over(home, chance):
    agent = Agent("till", provider=ScriptedProvider("def add(self, n): 1/0", "result = args[0]"))
    agent.add(1), agent.add(2)
    path = home / "recurgent.jsonl"
    lines = path.read_text().splitlines()
    for _ in range(scaled(30)):
        damaged = [json.dumps(spoiled(json.loads(line), chance)) for line in lines * 40]
        damaged += [damaged_text(line, chance) for line in lines * 10]
        path.write_text("\n".join([*damaged, *lines, ""]), errors="surrogatepass")
        assert outcome("read-log", {"limit": 100})
        for command in ([], ["stats"], ["html"], ["show", json.loads(lines[0])["trace_id"]]):
            ended = CliRunner().invoke(app, ["log", *command], catch_exceptions=False)
            assert ended.exit_code == 0, ended.output
