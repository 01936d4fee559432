"""The files of a store and of a project, as people and merges leave them."""

import collections
import contextlib
import dataclasses
import enum
import json
import shutil
import subprocess
import time
from pathlib import Path

import hypothesis
import pytest
from hypothesis import strategies as st
from typer.testing import CliRunner

import recurgent
from interrupting import interrupted, points_in
from recurgent import Agent, RecurgentError
from recurgent.cli.app import app
from recurgent.programs import example_text, value_text
from recurgent.programs.records import Example
from recurgent.sandbox.shared.wire import Codec
from recurgent.settings import Settings
from recurgent.settings.parsing import PARSERS
from recurgent.storage import file_secrets, tables
from recurgent.storage.redaction import Redactor
from recurgent.testing import ScriptedProvider

from .harness import output_of, python, scaled
from .test_parsers import LENGTHS, VALUES, fuzzing
from .values import ODD_NUMBERS, ODD_TEXTS, damaged_text, spoiled

EXAMPLES = """# Recurgent examples, format 2
class Size(IntFlag):
    S = 1
    M = 2

>>> self.rate = Decimal('1.10')
>>> del context['a b']
>>> price(Item(name='tea', **{'x': <Size.S: 1>}), on=datetime(2024, 2, 29, tzinfo=timezone.utc),
...       size=Size.S | Size.M, rest=defaultdict(list, {1: deque([b'a', -2+1j], maxlen=3)}))
{'a': wire({'$': 'tuple', 'v': [1]}), 'b': {range(3), Fraction(1, 2)}, 'c': '''d
e'''}
"""
SECRETS = """kind: Secret
data:
  key: |
    aB3dE5fG7hJ9
const TOKEN: &str = "a1b2c3d4"; curl -u a:b ${PW:-c} -----BEGIN PRIVATE KEY-----
<add name="password" value="e"/> setPassword("f") x:y@tcp(z)
"""


def read_examples(text):
    for written in example_text.read(text, "price", ()):
        if written.example:
            example_text.write("price", written.example, ())


def mask_file(text):
    masked = file_secrets.masked(text, file_secrets.named(text, True) + file_secrets.unnamed(text))
    assert masked.count("\n") == text.count("\n")


#: Each parser, a sample whose pieces make its input, and how it refuses.
READERS = {
    "examples": (read_examples, EXAMPLES, (ValueError, RecurgentError)),
    "secrets in a file": (mask_file, SECRETS, ()),
    "table": (
        lambda text: (tables.table_in(text), tables.column_in(text, "b")),
        'Title\n\na;b;c\n1;"2;\n""3";4\n,|\t\r\n',
        (ValueError,),
    ),
}


@pytest.mark.parametrize("name", READERS)
def test_damaged_text_is_read_or_refused(name, chance):
    read, sample, refusals = READERS[name]
    read(sample.removesuffix(",|\t\r\n"))
    for _ in range(scaled(1500)):
        with contextlib.suppress(*refusals):
            read(damaged_text(sample, chance))


@pytest.mark.parametrize("name", READERS)
def test_a_long_run_of_any_piece_costs_in_proportion(name, chance, clean_heap):
    read, sample, refusals = READERS[name]

    def cost(text):
        started = time.thread_time()
        with contextlib.suppress(*refusals):
            read(text)
        return time.thread_time() - started

    for _ in range(scaled(100)):
        at, size = chance.randrange(len(sample)), chance.choice([1, 2, 4, 8, 20])
        short, long = (sample[:at] + sample[at : at + size] * (n // size) + "?" for n in LENGTHS)
        assert cost(long) < 0.1 or cost(long) < 30 * cost(short), (sample[:at], size)


@dataclasses.dataclass
class Item:
    name: object


Pair = collections.namedtuple("Pair", "left right")
Size = enum.IntFlag("Size", "S M")
Colour = enum.Enum("Colour", {"RED": "red", "None_": (1, 2)})


@fuzzing(200)
@hypothesis.given(VALUES, st.text(max_size=4), st.sampled_from([*Colour, Size(0), ~Size(0)]))
def test_a_value_is_read_as_it_was_written(value, key, member):
    codec = Codec()
    whole = [Item(value), Pair(member, value), collections.OrderedDict({key: value})]
    tree = codec.pack(whole)
    text = example_text.write("price", Example([tree], {key: tree}, tree, {key: [tree]}), ())
    [written] = example_text.read(text, "price", ())
    example = written.example
    trees = [example.args[0], example.kwargs[key], example.returns, example.state[key][0]]
    assert [repr(codec.unpack(each)) for each in trees] == [repr(whole)] * 4
    assert repr(codec.unpack(value_text.tree(value_text.source(codec.pack(value))))) == repr(value)


def test_a_secret_is_masked_in_any_surroundings(chance):
    secret, redact = "hunter2-Kiln/9 é", Redactor()
    redact.learn(secret, "password")
    tree = Codec().pack({"a": (secret, {1: secret.encode()}), "b": Item(f"is {secret}!")})
    for _ in range(scaled(1000)):
        before, after = (chance.choice(ODD_TEXTS)[:300] for _ in range(2))
        spelled = chance.choice([secret, json.dumps(secret), repr(secret)])
        assert "Kiln" not in redact(before + spelled + after), (before, after)
        with contextlib.suppress(RecursionError):  # No value that deep crosses the sandbox.
            redact.tree(spoiled(tree, chance))
    assert "Kiln" not in str(redact.tree(tree))


def test_any_line_of_a_projects_file_counts_or_is_named(chance):
    texts = [json.dumps(text, ensure_ascii=False) for text in [*ODD_TEXTS, "~a\0", "local"]]
    atoms = [*texts, *map(str, ODD_NUMBERS), "true", "false", "2026-01-01", "12:00:00"]
    for _ in range(scaled(800)):
        atom, name = chance.choice(atoms), chance.choice([*PARSERS, "budget", "budget"])
        value = chance.choice([atom, atom, f"[{atom}]", f"{{ usd = {atom} }}"])
        line = f"{name} = {value}\n"
        line = damaged_text(line, chance) if chance.random() < 0.1 else line
        Path("recurgent.toml").write_text(line, errors="surrogatepass")
        try:
            Settings.resolve({})
        except RecurgentError as error:
            assert "recurgent.toml" in str(error), line[:100]


@pytest.mark.parametrize("name", ["timeout", "request_timeout", "max_memory_mb", "max_attempts"])
def test_a_huge_limit_is_no_limit(name):
    Path("recurgent.toml").write_text(f"{name} = {10**30}")
    code = "def add(self, n):\n    import time\n    time.sleep(0.1)\n    return n + 1"
    assert Agent("till", provider=ScriptedProvider(code)).add(1) == 2


class Till(Agent):
    """Adds up prices."""

    rate: int = 2

    def price(self, net: int) -> int:
        """
        >>> price(1)
        2
        """


PRICE = "def price(self, net):\n    return net * self.rate\n"
CAPPED = "def price(self, net):\n    return min(net * self.rate, 100)\n"


def command(*words):
    """Its output. It must succeed, or fail with one of Recurgent's own errors."""
    ended = CliRunner().invoke(app, [*map(str, words)])
    if not isinstance(ended.exception, RecurgentError | SystemExit | None):
        raise ended.exception
    return ended.output


def git(*words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *identity, *words], check=True, capture_output=True).stdout


@pytest.fixture
def store():
    """A committed store with a taught example, an earlier version and recorded calls."""
    git("init", "-qb", "main")
    Path("recurgent.toml").write_text('store = "programs"\n')
    till = Till(provider=ScriptedProvider(PRICE, CAPPED))
    till.price(3)
    recurgent.teach(till.price, (70,), returns=100)
    assert till.price(4) == 8
    git("add", "-A"), git("commit", "-qm", "Start")
    return Path("programs")


def test_a_damaged_file_is_used_or_refused_and_never_overwritten(store, chance):
    names = sorted(it.relative_to(store) for it in store.glob("*/**/*") if it.is_file())
    for number in range(scaled(70)):
        copy = shutil.copytree(store, Path(f"copy-{number}"))
        file = copy / chance.choice([*names, *[Path("till/price.json")] * 4])
        text = file.read_text()
        if text.startswith("{") and chance.random() < 0.9:
            text = json.dumps(spoiled(json.loads(text), chance))
        else:
            text = damaged_text(text, chance)
        file.write_text(text, errors="surrogatepass")
        damaged = file.read_bytes()
        with contextlib.suppress(RecurgentError):
            result = Till(store=copy, frozen=True).price(5)
            assert result == 10 or file.suffix == ".py", text
        command("programs", chance.choice(["list", "check", "pending"]), "--store", copy)
        with contextlib.suppress(RecurgentError):
            Till(store=copy, provider=ScriptedProvider({"price": CAPPED})).price(6)
        if file.suffix in (".py", ".example") and text.strip():
            assert file.read_bytes() == damaged


def test_any_word_is_taught_or_refused(store, home, chance):
    untyped = Agent("till", provider=ScriptedProvider("def name(self, n):\n    return n"))
    untyped.name(1)
    call = json.loads((home / "recurgent.jsonl").read_text().splitlines()[-1])["call_id"]
    value = EXAMPLES.partition("3)}))\n")[2].strip()
    for _ in range(scaled(50)):
        word = chance.choice([chance.choice(ODD_TEXTS), damaged_text(value, chance)])
        command("teach", call, f"--returns={word}")
        assert len([*store.glob("till/name.examples/*")]) <= 1
    assert "The example is in" in command("teach", call, "--returns=1")
    assert Agent("till", frozen=True).name(1) == 1


TEACHER = """
import sys, recurgent
from stress.test_stored_text import Till
till = Till()
for net in range(int(sys.argv[1]), 50, 2):
    recurgent.teach(till.price, (net,), returns=2 * net)
"""


def test_two_processes_teach_at_once_and_a_clone_has_it_all(store, tmp_path):
    with python("-c", TEACHER, 10) as one, python("-c", TEACHER, 11) as other:
        output_of(one), output_of(other)
    git("add", "-A"), git("commit", "-qm", "Teach"), git("clone", "-q", ".", tmp_path / "clone")
    clone = tmp_path / "clone" / store
    assert len([*clone.glob("till/price.examples/*")]) == 41
    assert Till(store=clone, frozen=True).price(60) == 100


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_interrupted_change_of_an_answer_loses_neither_answer(store, chance):
    def teach(answer):
        recurgent.teach(till.price, (80,), returns=answer)

    till = Till()
    teach(99)
    points = points_in(lambda: teach(100))
    # The files are changed near the end, and each step of that has many points.
    for point in range(points // 2 + chance.randrange(10), points, points // scaled(200) + 1):
        teach(99)
        where = interrupted(lambda: teach(100), point)
        kept = [file.read_text() for file in store.glob("till/price.examples/80-*")]
        assert [text.split()[-1] for text in kept] in (["99"], ["100"]), where
