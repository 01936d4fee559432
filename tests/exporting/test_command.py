"""`recurgent export`: what it makes of the store alone, and which files it writes."""

import asyncio
import os
from pathlib import Path
from typing import Annotated

import pydantic
import pytest

import recurgent
from recurgent import Agent, UsageError
from recurgent.testing import ScriptedProvider

BANK = """
from recurgent import Agent

class Bank(Agent):
    def double(self, n: int) -> int: ...
"""
TITLE = '"""Bank, exported by Recurgent. A model wrote its methods."""\n'
RELEASED = f'{TITLE}\n\nclass Bank:\n    """Bank"""\n'
DOUBLE = "def double(self, n): return n * 2"


@pytest.fixture
def bank(load):
    load(BANK, "bank").Bank(provider=ScriptedProvider(DOUBLE)).double(1)


def linked(link):
    def make(target):
        link(target, "link.py")
        return "link.py"

    return make


WAYS = pytest.mark.parametrize(
    "way", [str, linked(lambda *ends: os.symlink(*ends)), linked(os.link)]
)


@WAYS
@pytest.mark.parametrize("name", ["bank:Bank", "Bank"])
def test_the_source_is_never_overwritten(bank, command, name, way):
    with pytest.raises(UsageError, match="Choose another file"):
        command(name, "-o", way("bank.py"))
    assert Path("bank.py").read_text() == BANK


@WAYS
@pytest.mark.parametrize(
    "content",
    [
        b"x = 1\n",
        b"\n",
        b"\xff\x00\xfe",
        b"def broken(:",
        f"# {TITLE}class Bank: pass".encode(),
        f"MARKER = {TITLE}class Bank: pass".encode(),
        f'"""Finds what was {TITLE[3:]}class Bank: pass'.encode(),
        f"{TITLE}import os".encode(),
        (TITLE + BANK).encode(),
    ],
)
def test_no_other_file_is_overwritten(bank, command, content, way):
    Path("other.py").write_bytes(content)
    with pytest.raises(UsageError, match="not an earlier export"):
        command("bank:Bank", "-o", way("other.py"))
    assert Path("other.py").read_bytes() == content


def test_an_export_that_now_defines_the_class_is_not_overwritten(load, command):
    text = RELEASED + BANK.replace("Bank", "Vault")
    load(text, "vault")
    with pytest.raises(UsageError, match="defines Vault"):
        command("vault:Vault", "-o", "vault.py")
    assert Path("vault.py").read_text() == text


@pytest.mark.parametrize("content", ["", RELEASED, RELEASED.replace("\n", "\r\n")])
def test_an_empty_file_or_an_earlier_export_is_replaced_through_a_link(bank, command, content):
    Path("out.py").write_bytes(content.encode())
    os.symlink("out.py", "link.py")
    for name in ("bank:Bank", "Bank"):
        command(name, "-o", "link.py")
        assert Path("out.py").read_text() == command(name)
    assert Path("link.py").is_symlink()


def test_an_export_with_a_wrapped_title_is_replaced(scripted, command):
    scripted(DOUBLE, role=(role := "a" * 120))[0].double(1)
    command(role, "-o", "new/out.py")
    command(role, "-o", "new/out.py")


@pytest.mark.parametrize(
    "make",
    [
        os.mkdir,
        pytest.param(
            lambda name: os.mkfifo(name), marks=pytest.mark.posix("named pipes in folders")
        ),
        lambda name: os.symlink(name, name),
    ],
)
def test_what_is_no_file_is_refused(bank, command, make):
    make("out")
    with pytest.raises(UsageError, match=r"not a regular file|cannot be written"):
        command("Bank", "-o", "out")


class Price(pydantic.BaseModel):
    cents: int = pydantic.Field(ge=0)


def declare(argument=int, result=int, state=int):
    class Bank(Agent):
        balance: state = 5

        def add(self, n: argument) -> result: ...

    return Bank


ADD = "def add(self, n):\n self.balance += getattr(n, 'cents', n)\n return str(self.balance)"
LIMITED = Annotated[int, pydantic.Field(gt=0)]
VALIDATED = Annotated[int, pydantic.AfterValidator(abs)]


class Order(pydantic.BaseModel):
    cents: int

    @pydantic.model_validator(mode="after")
    def check(self):
        return self


@pytest.mark.parametrize(
    "types",
    [
        {"argument": LIMITED},
        {"result": LIMITED},
        {"state": LIMITED},
        {"argument": Price | int},
        {"argument": VALIDATED},
        {"state": VALIDATED},
        {"argument": Order | int},
        {"argument": pydantic.StrictInt},
        {"argument": tuple[LIMITED, int] | int},
    ],
)
def test_the_store_alone_never_drops_a_limit(command, types):
    declare(**types)(provider=ScriptedProvider(ADD)).add(1)
    with pytest.raises(UsageError, match="Export it as MODULE:Bank"):
        command("Bank")


def test_the_store_alone_checks_and_converts(command, load):
    described = Annotated[int, pydantic.Field(description="in cents")]
    schema = {"type": "integer", "maximum": 9}
    declare(described)(provider=ScriptedProvider(ADD), deliverable=schema).add(1)
    bank = load(command("Bank")).Bank()
    assert bank.add("2") == 7
    with pytest.raises(ValueError, match="maximum"):
        bank.add(3)
    with pytest.raises(ValueError, match="balance"):
        bank.balance = "x"
    assert bank.balance == 7


def test_a_program_for_an_earlier_declaration_is_not_exported(load):
    declare()(provider=ScriptedProvider(ADD)).add(1)
    with pytest.raises(NotImplementedError):
        load(recurgent.export(declare(LIMITED)())).Bank().add(1)


def test_a_program_that_waits_for_approval_is_not_exported(scripted, load, command):
    agent, _ = scripted(
        "def half(self, n): return 2 // n", "def half(self, n): return n and 2 // n", store="kept"
    )
    agent.half(1)
    [file] = Path("kept").glob("*/half.py")
    file.write_text("def half(self, n):\n    return int(2 / n)\n")
    with pytest.raises(recurgent.RecurgentError, match="approve"):
        agent.half(0)
    for source in (recurgent.export(agent), command("helper", "--store", "kept")):
        with pytest.raises(ZeroDivisionError):
            load(source).Helper().half(0)


@pytest.mark.parametrize(
    ("old", "new"), [("dollars", "cents"), ("Adds.", "Adds it up.")], ids=["meaning", "docstring"]
)
def test_of_two_programs_only_that_for_the_present_declaration_is_exported(load, command, old, new):
    text = (
        "import pydantic, recurgent, typing\nclass Bank(recurgent.Agent):\n"
        " def add(self, xs) -> typing.Annotated[int, pydantic.Field(description='dollars')]:\n"
        "  '''Adds.'''\n"
    )
    programs = ["def add(self, xs): return sum(xs)", "def add(self, xs): return sum(xs.values())"]
    bank = load(text, "bank").Bank(provider=ScriptedProvider(programs))
    bank.add([1]), bank.add({5: 1})
    amended = ScriptedProvider("def add(self, xs): return 100 * sum(xs)")
    bank = load(text.replace(old, new), "bank").Bank(provider=amended)
    assert bank.add([1]) == 100
    assert "xs.values()" not in command("bank:Bank")
    if old == "dollars":
        with pytest.raises(UsageError, match="MODULE:Bank"):
            command("Bank")
    else:
        assert "xs.values()" not in command("Bank")


def test_the_store_alone_keeps_async_and_never_drops_a_constructor(load, command):
    class Clock(Agent):
        async def double(self, n: int) -> int: ...

    class Till(Agent):
        def __init__(self, **settings):
            super().__init__(**settings)
            self.rate = 2

    asyncio.run(Clock(provider=ScriptedProvider(DOUBLE)).double(1))
    assert asyncio.run(load(command("Clock")).Clock().double("2")) == 4
    Till(provider=ScriptedProvider(DOUBLE)).double(1)
    with pytest.raises(UsageError, match="MODULE:Till"):
        command("Till")
