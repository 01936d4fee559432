"""After a change to its declaration, a program is kept or amended in its own file."""

import shutil
from decimal import Decimal
from pathlib import Path

import pytest

import recurgent
from recurgent import ContractViolationError, FrozenError

SERVICE = '''
@dataclass
class Price:
    amount: float

class Parser(Agent):
    """Reads invoices."""

    def price(self, text: str) -> Price:
        """The price in dollars.

        >>> price("0").amount
        0.0
        """
'''
DOLLARS = "def price(self, text):\n    return Price(float(text))\n"
FIXED = DOLLARS.replace("(text)", "(text.strip('$'))")
CENTS = DOLLARS.replace("float(text)", "100 * float(text)")
FILE = Path("programs/parser/price.py")
PROVIDED = f"""
from recurgent.testing import ScriptedProvider
parser = Parser(provider=ScriptedProvider({CENTS!r}))
"""
EXAMPLE = '        0.0\n        >>> price("$2").amount\n        2.0\n'


@pytest.fixture(autouse=True)
def written(repo):
    repo.declare(SERVICE)
    assert repo.agent(DOLLARS).price("3").amount == 3
    repo.commit()


@pytest.mark.parametrize("frozen", [False, True])
def test_a_fix_by_hand_is_kept_with_no_request_when_it_passes_a_new_example(repo, frozen):
    FILE.write_text(FIXED)
    repo.declare(SERVICE.replace("        0.0\n", EXAMPLE))
    repo.commit()
    assert repo.agent(frozen=frozen).price("$5").amount == 5
    assert (repo.asked, FILE.read_text(), repo.changes()) == ([], FIXED, [])
    repo.run("programs", "check", "--agent", "service:Parser")


def test_a_new_example_that_fails_has_the_program_repaired_and_stops_a_frozen_agent(repo):
    repo.declare(SERVICE.replace("        0.0\n", EXAMPLE))
    with pytest.raises(ContractViolationError, match=r"\$2"):
        repo.agent(frozen=True).price("5")
    assert repo.agent(FIXED).price("5").amount == 5
    assert DOLLARS.strip() in repo.asked[0].user_prompt
    assert (FILE.read_text(), repo.agent(frozen=True).price("$1").amount) == (FIXED, 1)


CHANGES = {
    "docstring": ("in dollars", "in cents"),
    "skipped example": ("0.0\n", "0.0\n\n        >>> price('1')  # doctest: +SKIP\n        100\n"),
    "role": ("Reads invoices.", "Reads invoices, in cents."),
    "field": ("amount: float", "amount: float\n    unit: str = 'cent'"),
    "annotation": ("text: str", "text: str | int"),
}


@pytest.mark.parametrize("reply", [DOLLARS, CENTS], ids=["kept", "amended"])
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_the_model_sees_what_changed_and_keeps_or_amends_in_the_same_file(repo, change, reply):
    repo.declare(SERVICE.replace(*change))
    with pytest.raises(FrozenError, match="earlier declaration"):
        repo.agent(frozen=True).price("2")
    expected = 2 if reply is DOLLARS else 200
    assert repo.agent(reply).price("2").amount == expected
    [request] = repo.asked
    added = [line for line in request.user_prompt.splitlines() if line.startswith("+")]
    assert DOLLARS.strip() in request.user_prompt and change[1].split()[-1] in added[-1]
    assert ([*Path("programs").rglob("*.py")], FILE.read_text()) == ([FILE], reply)
    assert repo.run("programs", "list").count("Parser.price") == 1
    assert repo.agent(frozen=True).price("2").amount == expected


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_person_keeps_a_program_for_a_changed_declaration_with_no_model(repo, no_model, change):
    repo.declare(SERVICE.replace(*change))
    assert "has changed" in repo.run("programs", "check", status=1).replace("have", "has")
    repo.run("programs", "approve", "service:Parser", "price")
    assert (FILE.read_text(), repo.agent(frozen=True).price("2").amount) == (DOLLARS, 2)
    assert "approved" in repo.run("programs", "list")
    repo.run("programs", "check")


def test_a_program_that_fails_the_new_examples_cannot_be_kept(repo):
    repo.declare(SERVICE.replace("dollars", "cents").replace("        0.0\n", EXAMPLE))
    assert "$2" in repo.run("programs", "approve", "service:Parser", "price", status=1)
    assert repo.changes() == [" M service.py"]


def test_a_new_parameter_keeps_the_file_and_the_taught_examples(repo):
    parser = repo.agent()
    recurgent.teach(parser.price, ("$4",), returns={"amount": 4})
    repo.declare(SERVICE.replace("text: str", "text: str, *, rate: float = 1"))
    wrong = "def price(self, text, rate):\n    return Price(rate * float(text))\n"
    right = wrong.replace("(text)", "(text.strip('$'))")
    assert repo.agent(wrong, right).price("2", rate=3).amount == 6
    assert "price.examples/4-" in repo.asked[1].user_prompt
    assert ([*Path("programs").rglob("*.py")], FILE.read_text()) == ([FILE], right)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (("amount: float", "amount: float\n    unit: str"), "Price(float(text), 'USD')"),
        (("text: str", "text: int"), "Price(float(text))  # A whole number."),
    ],
)
def test_a_taught_example_that_no_longer_applies_is_named_and_kept(repo, capsys, change, code):
    recurgent.teach(repo.agent().price, ("1.5",), returns={"amount": 1.5})
    [example] = Path("programs").rglob("*.example")
    text = example.read_text()
    repo.declare(SERVICE.replace(*change))
    assert repo.agent(f"def price(self, text):\n    return {code}").price("2").amount == 2
    told = capsys.readouterr().err
    assert "price('1.5') no longer applies" in told and str(example) in told
    assert example.read_text() == text


def test_a_rollback_to_the_program_of_an_earlier_declaration_does_not_serve_the_new_one(repo):
    repo.declare(SERVICE.replace("dollars", "cents"))
    repo.agent(CENTS).price("2")
    repo.run("programs", "rollback", "Parser", "price")
    assert FILE.read_text() == DOLLARS
    with pytest.raises(FrozenError):
        repo.agent(frozen=True).price("2")
    repo.declare(SERVICE)
    assert repo.agent(frozen=True).price("2").amount == 2


def test_a_process_with_the_old_class_does_not_amend_the_program_back(repo):
    old = repo.agent()
    old.price("1")
    repo.declare(SERVICE.replace("dollars", "cents"))
    repo.agent(CENTS).price("2")
    assert [each.price("2").amount for each in (old, type(old)(frozen=True))] == [2, 2]
    assert FILE.read_text() == CENTS


def test_a_class_that_is_renamed_or_moved_keeps_its_program(repo):
    repo.declare(SERVICE.replace("Parser", "Reader"))
    assert repo.agent(kind="Reader", frozen=True).price("2").amount == 2
    repo.declare(SERVICE.replace("Parser", "Reader").replace("dollars", "cents"))
    assert repo.agent(CENTS, kind="Reader").price("2").amount == 200
    Path("service.py").unlink()
    repo.declare(SERVICE.replace("Parser", "Reader"), "shop/parser.py")
    assert repo.agent(DOLLARS, kind="Reader", file="shop/parser.py").price("2").amount == 2
    assert [*Path("programs").rglob("*.py")] == [FILE]


def test_a_namesake_in_another_file_and_a_subclass_have_programs_of_their_own(repo):
    repo.declare(SERVICE.replace("dollars", "cents"), "v2.py")
    subclass = "class Mills(Parser):\n    def price(self, text: str) -> Price:\n        'In mills.'"
    repo.declare(f"{SERVICE}\n{subclass}")
    repo.agent(CENTS, file="v2.py").price("2")
    repo.agent(CENTS.replace("100", "1000"), kind="Mills").price("2")
    agents = [
        repo.agent(frozen=True, **each) for each in ({}, {"file": "v2.py"}, {"kind": "Mills"})
    ]
    assert [agent.price("2").amount for agent in agents] == [2, 200, 2000]


def test_purposes_live_side_by_side(repo):
    repo.agent(CENTS, purpose="For the bank.").price("2")
    assert repo.agent(frozen=True, purpose="For the bank.").price("2").amount == 200
    assert repo.agent(frozen=True).price("2").amount == 2


def test_declarations_that_a_function_makes_end_up_side_by_side():
    def taxes(rate):
        class Tax(recurgent.Agent):
            def tax(self, net: Decimal, rate: int = rate) -> Decimal: ...

        return Tax

    provider = recurgent.testing.ScriptedProvider({"tax": "result = args[0] * args[1] / 100"})
    for rate in (7, 19) * 3:
        assert taxes(rate)(provider=provider).tax(100) == rate
    assert len(provider.requests) == 3
    assert [taxes(rate)(frozen=True).tax(100) for rate in (7, 19)] == [7, 19]


def test_a_program_without_its_record_is_shown_to_the_model_and_never_run_blind(repo):
    FILE.with_suffix(".json").unlink()
    with pytest.raises(FrozenError):
        repo.agent(frozen=True).price("2")
    assert repo.agent(DOLLARS).price("2").amount == 2
    assert "edited" in repo.run("programs", "list")
    assert [*Path("programs").rglob("*.py")] == [FILE]


def test_a_frozen_clone_runs_only_the_examples_that_are_new(repo, monkeypatch, tmp_path):
    seen = []

    def note(text):
        seen.append(text)

    shutil.rmtree("programs")
    parser = repo.agent(DOLLARS.replace("    return", "    note(text)\n    return"), tools=[note])
    recurgent.teach(parser.price, ("1",), returns={"amount": 1})
    parser.price("2")
    recurgent.teach(parser.price, ("3",), returns={"amount": 3})
    repo.commit()
    repo.git("clone", "-q", ".", str(tmp_path / "clone"))
    monkeypatch.chdir(tmp_path / "clone")
    seen.clear()
    parser = repo.agent(frozen=True, tools=[note])
    assert (parser.price("4").amount, parser.price("5").amount, seen) == (4, 5, ["3", "4", "5"])


def test_parameters_that_change_places_keep_their_meaning(repo):
    source = "class Parser(Agent):\n    def less(self, a: int, b: int) -> int: ..."
    old = "def less(self, a, b): return a - b"
    repo.declare(source)
    recurgent.teach(repo.agent().less, (5, 3), returns=2)
    repo.agent(old).less(9, 1)
    repo.declare(source.replace("a: int, b: int", "b: int, a: int"))
    assert "order" in repo.run("programs", "approve", "service:Parser", "less", status=1)
    replies = old, "def less(self, b, a): return b - a", old.replace("a, b", "b, a")
    assert repo.agent(*replies).less(a=9, b=1) == 8
    repo.declare(source.replace("a: int, b: int", "first: int, second: int"))
    assert repo.agent("result = args[0] + args[1]", "result = args[0] - args[1]").less(9, 1) == 8


@pytest.mark.parametrize("base", ["@dataclass\nclass Price:", "class Price(BaseModel):"])
def test_an_optional_field_breaks_no_example_that_prints_the_record(repo, base):
    source = "from pydantic import BaseModel" + SERVICE.replace("@dataclass\nclass Price:", base)
    source = source.replace('").amount\n        0.0', '")\n        Price(amount=0.0)')
    repo.declare(source.replace("amount: float", "amount: float\n    note: str = ''"))
    right = DOLLARS.replace("Price(", "Price(amount=")
    assert repo.agent(right.replace("))", "), note='x')"), right).price("2").note == ""
    assert len(repo.asked) == 2


def test_a_class_that_is_renamed_and_then_reworded_stays_approved(repo):
    repo.run("programs", "approve", "Parser")
    repo.declare(SERVICE.replace("Parser", "Reader").replace("invoices", "bills"))
    with pytest.raises(ContractViolationError, match="waits"):
        repo.agent(CENTS, kind="Reader").price("2")


def test_check_without_the_class_follows_a_rename(repo):
    repo.declare(SERVICE.replace("Parser", "Reader").replace("dollars", "cents"))
    assert "docstring has changed" in repo.run("programs", "check", status=1)


def test_a_docstring_that_is_assigned_is_not_taken_for_a_change(repo):
    repo.declare(f"{SERVICE}    price.__doc__ = 'In cents.'")
    repo.agent(CENTS).price("2")
    repo.run("programs", "check")


def test_a_build_that_cannot_save_fails(repo):
    repo.declare(SERVICE.replace("dollars", "cents") + PROVIDED)
    Path("programs/.lock").unlink()
    Path("programs/.lock").mkdir()  # Even root cannot lock this.
    assert "cannot be written" in repo.run("programs", "build", "service", status=1)
