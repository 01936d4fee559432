"""The engines against slower ways to the same answers, and the modes against any model."""

import contextlib
import itertools
import math

import pytest

from recurgent import RecurgentError, tools
from recurgent.reasoning import solve
from recurgent.reasoning.engines import formulas, logic
from recurgent.reasoning.engines.causes import Model
from recurgent.reasoning.engines.equations import Equation
from recurgent.reasoning.modes.choice import MODES

from .furnishing import AnyAnswer
from .harness import scaled

#: From the loosest binding to the tightest: the spellings of each, and what it means.
CONNECTIVES = [
    (["<->", "↔", "iff"], "{} == {}"),
    (["->", "→", "=>", "implies"], "{} <= {}"),
    (["|", "or", "\\/"], "{} or {}"),
    (["&", "∧", "and"], "{} and {}"),
]


def formula_of(chance, depth=3, level=0):
    """A formula with only the brackets that it needs, and the same in Python."""
    if not depth or chance.random() < 0.2:
        name, sign = chance.choice("PQR"), chance.choice(["", "", "", "~", "not ", "¬", "-"])
        return sign + name, f"({'not ' * bool(sign)}{name})"
    spellings, meaning = CONNECTIVES[own := chance.randrange(len(CONNECTIVES))]
    # Implication groups to the right, and the others to the left.
    (a, first), (b, second) = (formula_of(chance, depth - 1, own + n) for n in (own == 1, own != 1))
    text = f"{a} {chance.choice(spellings)} {b}"
    return f"({text})" if own < level else text, f"({meaning.format(first, second)})"


def test_a_verdict_is_that_of_the_truth_table(chance):
    cases = [dict(zip("PQR", row, strict=True)) for row in itertools.product([0, 1], repeat=3)]
    verdicts = {(): "inconsistent", (1,): "proved", (0,): "refuted", (0, 1): "undetermined"}
    for _ in range(scaled(60)):
        texts, (*premises, claim) = zip(*(formula_of(chance) for _ in range(3)), strict=True)
        truths = {eval(claim, it) for it in cases if all(eval(each, it) for each in premises)}
        assert logic.prove(texts[:-1], texts[-1]).verdict == verdicts[*sorted(truths)], texts
        assert formulas.parse(str(read := formulas.parse(texts[0]))) == read


def expression_of(chance, shapes, depth=3):
    if not depth or chance.random() < 0.2:
        return chance.choice(["x", "y", "2", "0", "7", "0.5"])
    return chance.choice(shapes).format(*(expression_of(chance, shapes, depth - 1) for _ in "abc"))


ARITHMETIC = ["{} + {}", "{} - {}", "{} * {}", "({}) / 4", "({}) % 4", "({}) % -2", "-{}", "({})"]
ARITHMETIC += ["({}) ** 2", "abs({})", "floor({})", "ceil({})", "min({}, {})", "max({}, {}, {})"]
VALUES = {"x": -3, "y": 1.25}


def test_the_solver_computes_as_python_does(chance):
    for _ in range(scaled(80)):
        text = expression_of(chance, ARITHMETIC)
        given = [f"{name} = {value}" for name, value in VALUES.items()]
        found = logic.solve([*given, f"z = {text}"], dict.fromkeys("xyz", "real")).values
        assert found["z"] == eval(text, vars(math) | VALUES), text


def test_an_equation_computes_as_python_does(chance):
    shapes = [*ARITHMETIC, "{} / {}", "{} // {}", "sqrt({})", "log({})", "log({}, {})", "int({})"]
    shapes += ["round({})", "round({}, 1)", "({} < {} <= {})", "({} if {} else {})", "(not {})"]
    for _ in range(scaled(3000)):
        text = expression_of(chance, shapes)
        try:
            expected = eval(text, vars(math) | VALUES)
        except (ArithmeticError, ValueError):
            with pytest.raises(RecurgentError, match="has no value"):
                Equation(text)(VALUES)
        else:
            assert Equation(text)(VALUES) == pytest.approx(float(expected)), text


@pytest.mark.parametrize(
    "start, piece, end",
    [
        *(("", piece, "P(x) & Q(x)") for piece in ("∀x ", "∀x.", "(∃x) ", "~", "-", "P -> ")),
        *(("", piece, "x = 1") for piece in ("x + 1 - ", "x / ", "x < ", "P ⊕ ", "∀y P ∧ ")),
        ("∀", "y, ", "x P(x) & Q(y)"),
        ("∀x P(x)", " ⊕ Q(x)", ""),
        ("x in {", "1, ", "2}"),
    ],
)
def test_a_formula_of_any_depth_is_read_or_refused(start, piece, end):
    for count in (95, 400, 9900 // len(piece)):
        [check] = tools.call("check-syntax", {"statements": [start + piece * count + end]})[
            "checks"
        ]
        assert check["formula"] or check["issues"]


def world(model, do, draws):
    values = {}
    for (name, spec), draw in zip(model.items(), draws, strict=True):
        entry = spec.get("p")
        for parent in spec["parents"] if "p" in spec else ():
            entry = entry[int(values[parent])]
        own = draw < entry if "p" in spec else eval(spec["equation"], dict(values))
        values[name] = do.get(name, float(own))
    return values


def test_a_counterfactual_is_the_mean_over_all_draws(chance):
    def table(depth):
        return [table(depth - 1), table(depth - 1)] if depth else chance.randint(0, 3) / 3

    for _ in range(scaled(80)):
        model = {}
        for name in "abcde":
            parents = chance.sample([*model], min(len(model), chance.randint(0, 3)))
            equation = chance.choice([" and ", " or ", " != "]).join(parents)
            is_table = not parents or chance.random() < 0.7
            model[name] = {"parents": parents}
            model[name] |= {"p": table(len(parents))} if is_table else {"equation": equation}
        seen, do = ({n: chance.randint(0, 1) for n in chance.sample("abcde", 2)} for _ in "ab")
        fitting = [
            world(model, do, draws)
            for draws in itertools.product([1 / 6, 3 / 6, 5 / 6], repeat=5)
            if seen.items() <= world(model, {}, draws).items()
        ]
        with contextlib.nullcontext() if fitting else pytest.raises(RecurgentError):
            found = Model(model).counterfactual(seen, do)
        if fitting:
            means = {name: sum(it[name] for it in fitting) / len(fitting) for name in model}
            assert found == pytest.approx(means), (model, seen, do)


@pytest.mark.parametrize("mode", MODES)
def test_no_mode_gives_an_answer_that_the_check_rejects(mode, chance):
    for _ in range(scaled(4)):
        verdicts = {}

        def check(answer, verdicts=verdicts):
            return verdicts.setdefault(answer, chance.random() < 0.3)

        solution = solve("How hot is the kiln?", mode, check, provider=AnyAnswer(), store=False)
        assert verdicts[solution.answer] if solution.verified else solution.answer is None
        assert all(parent < step.id for step in solution.steps for parent in step.parents)
        assert len(solution.tree().splitlines()) >= len(solution.steps)
