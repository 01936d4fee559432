"""If `recurgent programs check` passes, each declared method can run under the same settings."""

import shutil
import sys
from pathlib import Path

import pytest

import recurgent
from recurgent import UsageError

TAG = '''
def tag(self, name: str) -> str:
    """The label of a thing.

    >>> tag("pot")
    'POT'
    """
'''
UPPER = "def tag(self, name): return name.upper()"
ASKING = "def tag(self, name): return ask(name)"
JUDGE = '''
@judge
def rate(self, name: str) -> str:
    """How good it is."""
'''
PROGRAM = Path("programs/shop/tag.py")
AGENT = ("--agent", "shop")
either_way = pytest.mark.parametrize("how", [(), AGENT], ids=["store", "agent"])


def rarely(*steps):
    """A program that passes its example, and takes these steps only for another input."""
    lines = ["def tag(self, name):", "if name: return name.upper()", *steps]
    return "\n    ".join(lines)


@pytest.fixture
def built(shop):
    shop.declare(TAG)
    shop.build(tag=UPPER)
    return shop


@either_way
def test_a_sound_store_passes_and_methods_without_examples_are_listed(shop, how):
    shop.declare(TAG + "def size(self, name: str) -> int: ...")
    shop.script(tag=UPPER, size="def size(self, name): return len(name)")
    shop.agent().tag("a"), shop.agent().size("a")
    said = shop.passes(*how, "--frozen")
    assert "Shop.tag: 1 example" in said and "have no example: Shop.size\n" in said
    assert ("--agent" in said.splitlines()[-1]) == (not how)


@either_way
def test_a_program_that_asks_fails_only_where_production_could_not_ask(shop, how, monkeypatch):
    shop.declare(TAG)
    shop.build(tag=ASKING, ask="POT")
    failure = shop.fails(*how, "--frozen")
    assert 'frozen="code"' in failure and "asks=False" in failure
    assert "asks=False" in shop.fails(*how, "--no-asks")
    for options in [(), ("--frozen-code",)]:
        assert ("1 skipped" if how else "needs --agent") in shop.passes(*how, *options)
    monkeypatch.setenv("RECURGENT_FROZEN", "1")
    assert 'frozen="code"' in shop.fails(*how)


@pytest.mark.parametrize(
    "change",
    [
        ("provider=provider, ", "frozen=True"),
        ("\nshop = ", "\nother = Shop()\nlast = Shop(frozen=True)\nshop = "),
        (
            "\nshop = Shop(provider=provider, )",
            "    def __init__(self): super().__init__(frozen=True)",
        ),
    ],
)
def test_the_settings_are_those_that_the_module_gives(shop, change):
    shop.declare(TAG)
    shop.build(tag=ASKING, ask="POT")
    shop.replace(*change)
    assert 'frozen="code"' in shop.fails(*AGENT)


def test_a_module_that_only_makes_the_agent_is_checked_by_its_settings(shop):
    shop.declare(TAG)
    shop.build(tag=ASKING, ask="POT")
    shop.write({"main.py": "import shop\nfront = shop.Shop(frozen=True)"})
    assert 'frozen="code"' in shop.fails("--agent", "main")


@either_way
def test_a_judge_needs_a_model(shop, how):
    shop.declare(TAG + JUDGE)
    shop.build(tag="def tag(self, name): return self.rate(name)", rate="POT")
    failure = shop.fails(*how, "--frozen")
    assert "Shop.rate: " in failure and "calls the judge Shop.rate" in failure
    assert 'frozen="code"' in failure
    shop.passes(*how, "--frozen-code", "--no-asks")


def test_examples_that_need_no_model_still_run(shop):
    shop.declare(TAG.replace("'POT'", "'POT'\n    >>> tag('')\n    'none'"))
    shop.build(tag="def tag(self, name): return ask(name) if name else 'none'", ask="POT")
    assert "1 example; 1 skipped" in shop.passes(*AGENT)
    shop.replace("'none'", "'nil'", PROGRAM)
    assert "expected 'none', got 'nil'" in shop.fails(*AGENT)


def test_a_program_that_hides_its_ask_and_its_failure_is_found_out(built):
    PROGRAM.write_text(
        "def tag(self, name):\n    try: return globals()['ask'](name)\n"
        "    except Exception: return name.upper()"
    )
    assert 'frozen="code"' in built.fails(*AGENT, "--frozen")
    assert "1 skipped" in built.passes(*AGENT)


CALLS = {
    "self": ["return self.spell(name)"],
    "mapped": ["return [*map(self.spell, [name])][0]"],
    "child": ["return Agent.for_('clerk').spell(name)"],
    "delegate": ["clerk = self.delegate('clerk').remember(n=1)", "return clerk.spell(name)"],
    "named": ["role = 'clerk'", "return Agent(role=role).spell(text=name)"],
    "kept": [
        "self.clerk = getattr(self, 'clerk', None) or Agent('clerk')",
        "return self.clerk.spell(name)",
    ],
    "listed": [
        "clerks = [Agent('clerk') for _ in 'ab']",
        "return [c.spell(name) for c in clerks][0]",
    ],
    "passed": ["def use(who): return who.spell(name)", "return use(Agent('clerk'))"],
    "purpose": ["return Agent('clerk', purpose='Spell', deliverable=str).spell(name)"],
}


@either_way
@pytest.mark.parametrize("steps", CALLS.values(), ids=CALLS)
def test_what_a_program_calls_must_have_a_program_that_needs_no_model(shop, how, steps):
    shop.declare(TAG)
    shop.build(tag=rarely(*steps))
    shop.passes(*how)
    assert ".spell, which has no program" in shop.fails(*how, "--frozen-code")
    shop.script(tag=rarely(*steps), spell="def spell(self, text): return ask(text)", ask="none")
    assert shop.agent().tag("") == "none"
    shop.passes(*how, "--frozen-code")
    assert "Shop.tag: it calls" in (failure := shop.fails(*how, "--frozen"))
    assert "asks=False" in failure
    next(Path("programs").rglob("spell*.py")).write_text("def spell(self, text): return text")
    shop.passes(*how, "--frozen")
    shop.replace("provider=provider, ", "frozen=True")
    assert shop.agent().tag("") == ""


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("return Agent(name + ' clerk').spell(name)", "computes the role"),
        ("return Agent('clerk', purpose=f'Spell {name}').spell(name)", "computes the purpose"),
        ("return Agent('clerk', hosts=['127.0.0.1']).spell(name)", "cannot make its child"),
        ("import yaml", "imports=['yaml']"),
        ("import absent_package", "absent_package is not installed"),
        ("from itertools import absent", "cannot import name 'absent'"),
        ("return lookup(name)", "`lookup`, which no tool or class provides"),
        ("return self.fallback", "`fallback` in the state"),
        ("return open('names.txt').read()", "`read`"),
        ("from urllib.request import urlopen; return urlopen(name).read()", "`hosts`"),
    ],
)
def test_what_no_example_reaches_is_found_too(built, step, message):
    PROGRAM.write_text(rarely(step))
    assert message in built.fails(*AGENT, "--frozen")


@either_way
@pytest.mark.parametrize(
    "code",
    [
        rarely("return self.helper(name)") + "\ndef helper(self, text): return text",
        rarely("return Box().show()")
        + "\nclass Box:\n    def show(self): return self.more(self.size)",
        rarely("try: import absent_package", "except ImportError: return ''"),
        rarely("return self.last if hasattr(self, 'last') else ''"),
        rarely("self.seen = []", "self.seen.append(name)", "return self.seen.pop().strip()"),
        rarely("found: Unknown = name", "return found").replace("name):", "name: Unknown):"),
        rarely("return open(name)") + "\ndef open(text): return text",
        rarely("return self.tag('x')"),
        rarely("self.staff = []", "self.staff.append(Agent('clerk'))", "return self.staff.pop()"),
        rarely("staff = {'a': Agent('clerk')}", "return [key.upper() for key, _ in staff.items()]"),
    ],
)
def test_a_program_that_would_run_passes(built, how, code):
    PROGRAM.write_text(code)
    built.passes(*how, "--frozen")


@either_way
def test_an_import_needs_its_grant_and_its_package(built, how):
    built.write({"labels.py": "def shout(text): return text.upper()"})
    PROGRAM.write_text("import labels\ndef tag(self, name): return labels.shout(name)")
    assert "imports=['labels']" in built.fails(*how)
    built.passes(*how, "--imports", "labels")
    PROGRAM.write_text(rarely("if name is None: import absent_package"))
    assert "absent_package" in built.fails(*how, "--imports", "absent_package")


def test_a_call_must_fit_what_it_calls(shop):
    shop.declare(TAG + "def size(self, name: str) -> int: ...")
    shop.script(tag=rarely("return self.size(name, 2)"), size="def size(self, n): return len(n)")
    shop.agent().tag("a"), shop.agent().size("a")
    assert "calls Shop.size wrongly" in shop.fails(*AGENT)
    shop.script(spell="def spell(self, text, times=1): return text * times")
    shop.agent().delegate("clerk", deliverable=str).spell("a")
    call = "return Agent('clerk', deliverable=str).spell(name)"
    for old, new in [("(name)", "(name, 2)"), ("=str", "=int"), (", deliverable=str", "")]:
        PROGRAM.write_text(rarely(call.replace(old, new)))
        assert "clerk.spell, which has no program" in shop.fails(*AGENT, "--frozen")
    PROGRAM.write_text(rarely(call))
    shop.passes(*AGENT, "--frozen")


def test_a_real_method_may_call_one_that_nothing_declares(shop):
    shop.declare(TAG + "def sell(self, name): return self.wrap(self.tag(name))")
    shop.build(tag=UPPER)
    shop.passes(*AGENT)
    assert "Shop.sell: it calls `wrap`" in shop.fails(*AGENT, "--frozen")
    shop.script(wrap="def wrap(self, text): return [text]")
    shop.agent().sell("pot")
    shop.passes(*AGENT, "--frozen")


def test_a_tool_counts_where_the_module_grants_it(shop):
    shop.declare(TAG, "tools=[lookup]", after="def lookup(name): return name.upper()")
    shop.build(tag="def tag(self, name): return lookup(name)")
    recurgent.teach(shop.agent().tag, ("pan",), returns="PAN")
    assert "2 examples" in shop.passes(*AGENT)
    assert "`lookup`, so it needs --agent" in shop.passes()
    shop.replace("tools=[lookup]", "")
    assert "`lookup`" in shop.fails(*AGENT)


def test_a_typed_child_is_followed(shop):
    clerk = """
        class Clerk(Agent):
            def spell(self, text: str) -> str: ...
    """
    init = "def __init__(self, **more):\n    super().__init__(**more)\n"
    init += "    self.clerk = self.delegate(Clerk)\n"
    shop.declare(init + TAG, after=clerk)
    shop.script(tag=rarely("return self.clerk.spell(name)"))
    shop.agent().tag("a")
    shop.passes("--agent", "shop:Shop")
    assert "Clerk.spell, which has no program" in shop.fails("--agent", "shop:Shop", "--frozen")


@pytest.mark.parametrize(
    ("members", "after"),
    [
        ("prefix: str", ""),
        ("def set_up(self): self.prefix = ''", ""),
        ("def set_up(self): self.remember(prefix='')", ""),
        ("", ".remember(prefix='')"),
    ],
)
def test_state_must_be_declared_or_written(shop, members, after):
    shop.declare("def tag(self, name: str) -> str: ...\n")
    shop.script(tag="def tag(self, name): return self.prefix + name")
    shop.agent().remember(prefix="x").tag("a")
    assert "`prefix` in the state" in shop.fails(*AGENT)
    shop.replace("-> str: ...\n", f"-> str: ...\n    {members}\n")
    shop.replace("provider, )", f"provider){after}")
    shop.passes(*AGENT)


@either_way
def test_a_program_for_a_single_value_fails(shop, how):
    shop.declare(TAG)
    shop.script(tag="def tag(self, name): return 'POT'")
    shop.agent().tag("pot")
    assert "serves only the value" in shop.fails(*how)


def test_an_example_of_a_kind_that_a_frozen_agent_refuses(shop):
    shop.declare(TAG.replace("name: str", "name"))
    shop.build(tag=(code := "def tag(self, name): return str(name).upper()"))
    shop.replace("'POT'", "'POT'\n        >>> tag(5)\n        '5'")
    assert "never been given" in shop.fails(*AGENT, "--frozen")
    shop.build(tag=code)
    shop.passes(*AGENT, "--frozen")


@either_way
def test_failing_examples(built, how):
    PROGRAM.write_text("def tag(self, name): return name")
    assert "expected 'POT', got 'pot'" in built.fails(*how)
    PROGRAM.write_text(UPPER)
    recurgent.teach(built.agent().tag, ("pan",), returns="pan!")
    assert "expected 'pan!', got 'PAN'" in built.fails(*how)


@either_way
@pytest.mark.parametrize(
    "name", ["shop/tag.py", "shop/tag.json", "shop/tag.examples/*", "helper/one.json"]
)
def test_each_damaged_file_fails_once_and_the_rest_goes_on(built, scripted, how, name):
    recurgent.teach(built.agent().tag, ("pan",), returns="PAN")
    scripted("def one(self): return 1")[0].one()
    [file] = Path("programs").glob(name)
    file.write_text(f"<<<<<<< ours\n{file.read_text()}\n=======\n>>>>>>> theirs\n")
    assert built.fails(*how).count(f"{file.resolve()} has git's conflict markers") == 1
    assert ("ok    Shop.tag" in built.check(*how)[1]) == name.startswith("helper")


@either_way
def test_a_missing_program_or_store_fails(built, how):
    PROGRAM.unlink()
    assert "no program is stored" in built.fails(*how)
    shutil.rmtree("programs")
    assert "is no store at" in built.fails(*how)


def test_what_is_named_without_failing(built):
    recurgent.teach(built.agent().tag, ("p" * 9,), returns="P" * 9)
    built.replace("name: str", "name: Literal['pot', 'pan', '']")
    PROGRAM.write_text(edited := rarely("return name[0]"))
    built.build(tag=edited)
    built.script(tag=UPPER)
    with pytest.raises(recurgent.ExecutionError):
        built.agent().tag("")
    said = built.passes(*AGENT)
    assert "no longer applies" in said and "programs approve Shop tag" in said


def test_other_agents_that_an_example_uses_ask_and_write_nothing(shop):
    real = "def shout(self, name): return Agent('crier', provider=provider).cry(name)\n"
    shop.declare(real + TAG)
    shop.build(
        tag="def tag(self, name): return self.shout(name)", cry="def cry(self, n): return n.upper()"
    )
    shop.replace("upper()", "upper() ", "programs/crier/cry.py")
    assert "1 example" in shop.passes(*AGENT)
    shutil.rmtree("programs/crier")
    assert "crier.cry is frozen" in shop.fails(*AGENT, "--frozen-code")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("name: str", "name: 'Absent'", "cannot be resolved"),
        ('tag("pot")', 'tag("pot"', "malformed"),
        ('tag("pot")', "tag(absent)", "cannot run"),
        (
            "\nshop = Shop(provider=provider, )",
            "    def __init__(self): 1 / 0",
            "ZeroDivisionError",
        ),
    ],
)
def test_a_faulty_class_is_a_failure_and_no_traceback(built, old, new, message):
    built.replace(old, new)
    assert message in built.fails(*AGENT)


def test_mistaken_arguments_are_explained(built):
    built.write({"plain.py": "", "store_front.py": "from shop import Shop"})
    with pytest.raises(UsageError, match="no subclass of Agent"):
        built.check("--agent", "plain")
    with pytest.raises(UsageError, match="--agent store_front"):
        built.check("store_front")
    assert "Shop.tag" in built.passes("--agent", "store_front")


CHANGES = [
    ("Sells things.", "Buys things.", "docstring of Shop"),
    ("The label", "The name", "its docstring"),
    ("name: str", "title: str", "parameters"),
    ("name: str", "name: str, size: int = 1", "parameters"),
    ("name: str", "*, name: str", "parameters"),
    ("name: str", "name: str = ''", "default of `name`"),
    ("name: str", "name: Optional[str]", "annotation of `name`"),
    ("name: str", "name: Decimal", "annotation of `name`"),
    ("name: str", "name", "annotation of `name`"),
    ("-> str", "-> 'list[str]'", "return annotation"),
    ("\nshop =", "    def size(self) -> int: ...\nshop =", "Shop.size: no program"),
]


@pytest.mark.parametrize(("old", "new", "message"), CHANGES)
def test_a_changed_declaration_fails_with_or_without_the_class(built, old, new, message):
    built.replace("from typing import *", "from typing import Optional")
    built.replace(old, new)
    assert message in built.fails("--frozen-code")
    assert "programs build" in built.fails(*AGENT)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("'POT'", "'POT'\n        >>> tag('a')\n        'A'"),
        ("name: str", "name: 'str'"),
        ("name: str", "name: Text"),
        ("name: str", "name: Annotated[str, 1]"),
        ("def tag(self", "async def tag(me"),
        ("\nshop =", "    def size(self): pass\n    def _later(self): ...\nshop ="),
        (
            'class Shop(Agent):\n    """Sells things."""',
            'class Base(Agent):\n    """Sells things."""\nclass Shop(Base):',
        ),
    ],
)
def test_a_store_that_would_run_never_fails(built, old, new):
    built.replace(old, new)
    built.passes("--frozen")
    built.passes("--agent", "shop:Shop", "--frozen")


def test_without_the_class_no_code_of_the_project_runs(built):
    built.replace("from decimal", "raise SystemExit('imported')\nfrom decimal")
    assert "1 example" in built.passes()
    assert "shop" not in sys.modules


def test_what_is_gone_is_only_named_and_what_has_moved_is_compared(built):
    source = Path("shop.py").read_text()
    PROGRAM.write_text(ASKING)
    for rest in (
        source.replace("Shop", "Stall").replace("Sells things", "Sells fruit"),
        source.replace('        """\n', '        """\n        return 1\n'),
    ):
        built.write({"shop.py": rest})
        assert "programs prune" in built.passes("--frozen")
    Path("shop.py").unlink()
    assert "Shop is gone" in built.passes("--frozen")
    built.write({"src/store/front.py": source.replace("The label", "The name")})
    assert "its docstring has changed" in built.fails()


def test_a_record_that_a_newer_one_has_superseded_does_not_fail(built):
    shutil.copytree("programs/shop", "old")
    built.replace("The label", "The name")
    built.build(tag=UPPER)
    shutil.copytree("old", "programs/old")
    assert "earlier declaration" in built.passes()
