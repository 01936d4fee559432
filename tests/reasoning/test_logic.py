import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recurgent import UsageError, tools
from recurgent.reasoning.engines import formulas, logic
from recurgent.tools import ToolError

pytestmark = pytest.mark.usefixtures("no_model")

MEN = ["All men are mortal", "Socrates is a man."]
RAIN = "If it rains then the ground is wet"


def prove(premises, conclusion):
    return tools.call("prove", {"premises": premises, "conclusion": conclusion})


def constrain(*expressions, **domains):
    symbols = [{"name": name, "domain": domain} for name, domain in domains.items()]
    constraints = [{"type": "inequality", "expression": text} for text in expressions]
    return tools.call("check-constraints", {"symbols": symbols, "constraints": constraints})


@pytest.mark.parametrize(
    ("premises", "conclusion", "verdict"),
    [
        (MEN, "Socrates is mortal", "proved"),
        (MEN, "Zeus is mortal", "undetermined"),
        (MEN, "Socrates isn't mortal", "refuted"),
        (MEN, "Mortal(socrates)", "proved"),
        (["No cats are dogs", "Some pets are cats"], "Some pets are not dogs", "proved"),
        (["All A are B", "No B are C"], "No C are A", "proved"),
        (["Some S are M", "All M are A."], "∃x (S(x) ∧ A(x))", "proved"),
        (["If A then it rains", "A"], "It rains", "proved"),
        ([RAIN, "It rains"], "The ground is wet", "proved"),
        ([RAIN, "The ground is wet"], "It rains", "undetermined"),
        ([RAIN, "The ground is not wet"], "It does not rain", "proved"),
        (["If it snows, the roads are icy", "It snows"], "The roads are icy", "proved"),
        (["if P then Q", "not Q"], "~P", "proved"),
        (["P", "not P"], "Q", "inconsistent"),
        (["P ⊕ Q", "P"], "Q", "refuted"),
        (["x² = 4", "x > 0"], "x³ = 8", "proved"),
        (["∀x P(x) → Q(x)", "P(a)"], "Q(a)", "proved"),
        (["∀x P(x) → Q", "P(a)"], "Q", "undetermined"),
        (["(∀x P(x)) → Q(x)", "P(a)"], "Q(a)", "undetermined"),
        (["forall x.P(x) -> Q", "P(a)"], "Q", "proved"),
        (["∃y ∀x Loves(x, y)"], "forall a exists b Loves(a, b)", "proved"),
        (["∀x ∃y Loves(x, y)"], "∃y ∀x Loves(x, y)", "undetermined"),
        (
            ["Größe(o’brien, v1.2, 2000, 東京, नदी, inc.)"],
            "∃x Größe(o'brien, x, 2000, 東京, नदी, inc.)",
            "proved",
        ),
        (["Organic(india) ∧ notable & iffy"], "notable", "proved"),
        ([RAIN, "It is raining"], "The ground is wet", "proved"),
        (["If it rains then Q", "not Q"], "It is not raining", "proved"),
        (["It rains implies the ground is wet", "It rains"], "The ground is wet", "proved"),
        (["x > .5", "x <> 1"], "max(abs(-x), 0) = x", "proved"),
        (["min(x, y) > 3"], "y < 3", "refuted"),
        (["a = b", "P(a)"], "P(b)", "proved"),
        (["x > 2"], "x^2 > 4", "proved"),
        (["0 <= x <= 1e3", "x - 1 - 1 = 8 / 2 / 2"], "x in {4, 5}", "proved"),
        (["∀x (Age(x) ≥ 18 → Adult(x))", "Age(a) = 30"], "Adult(a)", "proved"),
    ],
)
def test_verdicts(premises, conclusion, verdict):
    reply = prove(premises, conclusion)
    assert (reply["verdict"], reply["is_provable"]) == (verdict, verdict == "proved")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("∀xP(x)", "∀x P(x)"),
        ("∀x∃yLoves(x, y)", "∀x ∃y Loves(x, y)"),
        ("(∀x)(∃y)[P(x) ⊃ Q(y)]", "∀x ∃y (P(x) → Q(y))"),
        ("∀x, P(x) → Q", "∀x (P(x) → Q)"),
        ("forall x, y, not R(x, y)", "∀x ∀y ¬R(x, y)"),
        ("∀x, y(R(x, y))", "∀x ∀y R(x, y)"),
        ("∀x, y (R(x, y))", "∀x ∀y R(x, y)"),
        ("for all x, x * x >= 0", "∀x (x * x >= 0)"),
        ("all x all y (man(x) -> -(p(y) | -q)).", "∀x ∀y (man(x) → ¬(p(y) ∨ ¬q))"),
        (r"P /\ Q \/ R --> S <==> T", "((P ∧ Q) ∨ R → S) ↔ T"),
    ],
)
def test_the_notations_of_textbooks_and_provers_read_alike(written, meant):
    assert formulas.parse(written) == formulas.parse(meant)


def test_a_proof_names_only_the_premises_that_it_needs_and_a_failure_gives_a_countermodel():
    assert prove([MEN[0], "Zeus is a god", MEN[1]], "Socrates is mortal")["premises_used"] == MEN
    assert prove(["P ∨ Q"], "P")["countermodel"] == {"P": False, "Q": True}
    assert prove(MEN, "Zeus is mortal")["countermodel"]["Mortal(zeus)"] is False
    assert "contradict each other" in prove(["P", "R", "not P"], "Q")["steps"][-1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("P -> (Q", "never closed, at column 6:\nP -> (Q\n     ^"),
        ("P & & Q", "column 5"),
        ("P ^ Q", "write `and` or `xor`"),
        ("2x > 1", "2 * x"),
        ("x + 1 & P", "true or false is needed"),
        ("¬" * 5000 + "P", "nested"),
        ("((x^20)^20)^20 > 1", "exponent"),
        ("__import__('os').system('true')", "not expected"),
    ],
    ids=range(8),
)
def test_a_mistaken_formula_is_refused_with_its_place(text, message):
    with pytest.raises(ToolError) as caught:
        prove([text], "P")
    assert message in caught.value.message


@pytest.mark.parametrize(
    "prose",
    [
        "Dogs bark",
        "Dogs are mammals",
        "Wild dogs are mammals",
        "A dog is a mammal",
        "Everyone is mortal",
        "Nothing is certain",
        "If Rex is a dog then it is a mammal",
        "Most birds are small",
        "Mars is larger than Pluto",
        "If someone is tall then they are strong",
        "Rex is a dog and Tom is a cat or Tom is a fox",
    ],
)
def test_prose_that_may_hide_logic_is_not_read_by_the_grammar(prose):
    [check] = tools.call("check-syntax", {"statements": [prose]})["checks"]
    assert not check["is_well_formed"]


def test_check_syntax_shows_each_reading_or_issue():
    checks = tools.call("check-syntax", {"statements": [MEN[0], "P -> (Q", "", RAIN]})["checks"]
    assert [check["is_well_formed"] for check in checks] == [True, False, False, True]
    assert checks[0]["formula"] == "∀x (Man(x) → Mortal(x))"


def test_prose_is_translated_with_a_retry_shown_and_decided_by_the_engine(judged, log_lines):
    replies = ["forall x (Dog(x) ->", "forall x (Dog(x) -> Barks(x))", "Sings(rex)", "Barks(rex)"]
    provider = judged(*(json.dumps({"formula": reply}) for reply in replies))
    reply = prove(["Dogs bark", "Rex is a dog"], "Rex barks")
    assert reply["verdict"] == "proved"
    assert [each["by_model"] for each in reply["formalization"]] == [True, False, True]
    assert "does not mention `Sings`" in provider.requests[3].user_prompt
    assert "Barks(_)" in provider.requests[2].user_prompt
    assert len({line["trace_id"] for line in log_lines()}) == 1


def test_a_theorem_needs_no_premises_and_its_steps_depend_on_those_used():
    assert tools.call("prove-theorem", {"premises": [], "conclusion": "P or not P"})["is_valid"]
    reply = tools.call("prove-theorem", {"premises": ["R", "P", "P -> Q"], "conclusion": "not Q"})
    assert (reply["status"], reply["proof"]["steps"][-1]["dependencies"]) == ("refuted", [1, 2])


def test_what_cannot_be_decided_in_time_is_unknown():
    endless = ["∀x ∃y Less(x, y)", "∀x ¬Less(x, x)", "∀x,y,z (Less(x,y) ∧ Less(y,z) → Less(x,z))"]
    assert logic.prove(endless, "P", seconds=0.3).verdict == "unknown"


def test_proofs_run_side_by_side():
    with ThreadPoolExecutor(8) as threads:
        verdicts = threads.map(lambda n: logic.prove([f"x > {n}"], "x > 15").verdict, range(32))
    assert [*verdicts] == ["undetermined"] * 15 + ["proved"] * 17


def test_constraints_give_a_solution_or_a_minimal_conflict():
    [conflict] = constrain("x >= 10", "x <= 5", "y > 0", x="real", y="real")["conflicts"]
    assert conflict["constraints"] == [conflict["constraint1"], conflict["constraint2"]]
    assert conflict["constraints"] == ["constraint-1", "constraint-2"]
    [cycle] = constrain("x > y", "y > z", "z > x", x="real", y="real", z="real")["conflicts"]
    assert len(cycle["constraints"]) == 3
    assert constrain("2 * x = 3", x="integer")["is_consistent"] is False
    assert constrain("2 * x = 3", x="real")["solution"] == {"x": 1.5}
    assert constrain("x / 2 = 1.5", x="integer")["solution"] == {"x": 3}
    assert constrain("1 / x = 5", "x = 0", x="real")["is_consistent"] is False
    assert constrain("x * x = 2", "x < 0", x="real")["solution"]["x"] == pytest.approx(-(2**0.5))
    both = constrain("on = true", "on -> n in [3, 3.5]", on="boolean", n="integer")
    assert both["solution"] == {"on": True, "n": 3}
    with pytest.raises(ToolError, match="`y` is not declared"):
        constrain("x > y", x="real")


OPERATORS = {
    ("∧", "&", "and"): lambda a, b: a and b,
    ("∨", "|", "or"): lambda a, b: a or b,
    ("⊕", "xor"): lambda a, b: a != b,
    ("→", "->", "implies"): lambda a, b: b or not a,
    ("↔", "<->", "iff"): lambda a, b: a == b,
}
WORLDS = [dict(zip("PQR", row, strict=True)) for row in itertools.product([False, True], repeat=3)]


def joined(left, right, sign):
    operation = next(function for signs, function in OPERATORS.items() if sign in signs)
    return f"({left[0]} {sign} {right[0]})", [*map(operation, left[1], right[1])]


# Each is its text, and its truth in every world.
PROPOSITIONS = st.recursive(
    st.sampled_from([(name, [world[name] for world in WORLDS]) for name in "PQR"]),
    lambda inner: (
        inner.map(lambda f: (f"¬{f[0]}", [not value for value in f[1]]))
        | st.builds(joined, inner, inner, st.sampled_from([*itertools.chain(*OPERATORS)]))
    ),
    max_leaves=6,
)


@settings(max_examples=80)
@given(st.lists(PROPOSITIONS, max_size=4), PROPOSITIONS)
def test_the_prover_agrees_with_truth_tables(premises, conclusion):
    def outcomes(chosen):
        return {conclusion[1][w] for w in range(8) if all(premises[at][1][w] for at in chosen)}

    proof = logic.prove([text for text, _ in premises], conclusion[0])
    possible = outcomes(range(len(premises)))
    names = {(): "inconsistent", (True,): "proved", (False,): "refuted"}
    assert proof.verdict == names.get(tuple(possible), "undetermined")
    if proof.verdict == "undetermined":
        world = WORLDS.index(dict.fromkeys("PQR", False) | proof.countermodel)
        assert all(truths[world] for _, truths in premises) and not conclusion[1][world]
    else:
        assert outcomes(proof.premises_used) <= possible
        assert not any(
            outcomes({*proof.premises_used} - {at}) <= possible for at in proof.premises_used
        )


PIECES = [
    "P",
    "x",
    "f(",
    "(",
    ")",
    ",",
    "∀x",
    "∃y",
    ".",
    "¬",
    "∧",
    "->",
    "=",
    "<",
    "+",
    "*",
    "-",
    "2",
    "^",
    "in",
    "[",
    "]",
    "{",
    "}",
    "if",
    "then",
    "true",
    "all",
    "is",
    "a",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=8).map(" ".join))
def test_any_text_is_refused_or_prints_as_a_formula_that_reads_the_same(text):
    [check] = tools.call("check-syntax", {"statements": [text]})["checks"]
    assert check["is_well_formed"] != bool(check["issues"])
    try:
        printed = str(formulas.parse(text))
    except UsageError:
        return
    assert str(formulas.parse(f"({printed})")).strip("()") == printed.strip("()")


@pytest.mark.parametrize(
    ("constraints", "x"),
    [
        (["x = sqrt(16)"], 4),
        (["SQRT(x) = 3"], 9),
        (["x % 3 = 1", "5 < x < 8"], 7),
        (["x = -7 % 3"], 2),
        (["x = mod(7.5, 2)"], 1.5),
        (["x = abs(-2) + min(5, 3, 4) * max(1, 2)"], 8),
        (["x = floor(-1.5) * ceil(1.5)"], -4),
        (["x = sqrt(-1)"], None),
        (["x = 1 % 0"], None),
    ],
)
def test_known_functions_have_their_meaning_even_if_declared(constraints, x):
    names = ("x", "sqrt", "abs", "min", "max")
    symbols = [{"name": it, "type": "variable" if it == "x" else "function"} for it in names]
    problem = {"symbols": symbols, "constraints": [{"expression": it} for it in constraints]}
    found = tools.call("check-constraints", problem)
    assert (found["is_consistent"], found["solution"]) == (x is not None, x and {"x": x})


def test_a_function_that_the_solver_cannot_compute_is_refused_and_not_guessed():
    with pytest.raises(ToolError, match="cannot compute `log`"):
        tools.call("prove", {"premises": ["x = 1"], "conclusion": "log(x) = 0"})
    assert logic.prove(["m = max(a, b)"], "m = a or m = b").verdict == "proved"


def test_thousands_of_quantifiers_are_refused_as_too_deep():
    with pytest.raises(ToolError, match="nested 100 levels"):
        prove(["∀x " * 3000 + "P(x) & Q(x)"], "Q(a)")
