"""The `logic` group."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from ...errors import UsageError
from ...tools import context, rubrics, tool
from ..engines import formulas, logic
from ..engines.formulas import Node
from ..engines.statements import read as read_statements
from ..engines.translation import Domain
from ..fields import Label, Name, Remark, Statement
from ..judges import consult
from ..judges.formalizer import Formalizer

_HOW = "Formulas such as `forall x (Man(x) -> Mortal(x))`, or sentences."
Premises = Annotated[list[Statement], Field(min_length=1, max_length=50, description=_HOW)]


class Reading(BaseModel):
    text: str
    formula: str
    by_model: bool = Field(description="If so, check that the formula says what the text does.")


class Proved(BaseModel):
    verdict: logic.Verdict
    is_provable: bool
    premises: list[str]
    conclusion: str
    steps: list[str]
    premises_used: list[str]
    countermodel: dict[str, Any] | None = Field(description="Premises true, conclusion false.")
    formalization: list[Reading] = Field(description="The premises, then the conclusion.")


@tool(
    "prove", read_only=True, judges=True, example={"premises": ["P -> Q", "P"], "conclusion": "Q"}
)
def prove(
    premises: Premises, conclusion: Annotated[Statement, "What is to follow from the premises."]
) -> Proved:
    """Decide with the z3 solver whether a conclusion follows in first-order logic. Gives the
    premises used, or a countermodel. Only free prose needs a model, which translates it.
    """
    nodes, readings = _formalize([*premises, conclusion])
    proof = logic.prove(nodes[:-1], nodes[-1])
    used = [f"Premise {at + 1}: {readings[at].formula}" for at in proof.premises_used]
    return Proved(
        verdict=proof.verdict,
        is_provable=proof.verdict == "proved",
        premises=premises,
        conclusion=conclusion,
        steps=[*used, _FINDINGS[proof.verdict]],
        premises_used=[premises[at] for at in proof.premises_used],
        countermodel=proof.countermodel,
        formalization=readings,
    )


_FINDINGS = {
    "proved": "No case makes these premises true and the conclusion false.",
    "refuted": "No case makes these premises true and the conclusion true.",
    "undetermined": "The premises leave it open: the countermodel makes the conclusion false.",
    "inconsistent": "These premises contradict each other, so they prove nothing in particular.",
    "unknown": f"The solver could not decide it within {logic.SECONDS:g} seconds.",
}


class Step(BaseModel):
    step_number: int
    statement: str
    justification: str
    rule: Literal["premise", "solver"]
    dependencies: list[int]


class Derivation(BaseModel):
    steps: list[Step]
    method: str
    explanation: str


class Theorem(BaseModel):
    name: str
    status: Literal["proven", "refuted", "unproven", "undecidable"]
    verdict: logic.Verdict
    is_valid: bool
    confidence: float = Field(description="1 if the formulas prove it, and otherwise 0.")
    proof: Derivation
    countermodel: dict[str, Any] | None
    formalization: list[Reading]


@tool(
    "prove-theorem",
    read_only=True,
    judges=True,
    example={"premises": ["x > 2"], "conclusion": "x * x > 4"},
)
def prove_theorem(
    premises: Annotated[list[Statement], Field(max_length=50, description=_HOW)],
    conclusion: Annotated[Statement, "What is to follow from the premises."],
    name: Annotated[Label, "A label for the theorem."] = "",
) -> Theorem:
    """As `prove`, with the premises used as numbered steps. There may be no premises."""
    nodes, readings = _formalize([*premises, conclusion])
    proof = logic.prove(nodes[:-1], nodes[-1])
    lines: list[Any] = [(nodes[at], f"Premise {at + 1}", "premise") for at in proof.premises_used]
    results = {"proved": nodes[-1], "refuted": Node("¬", (nodes[-1],)), "inconsistent": Node("⊥")}
    if proof.verdict in results:
        lines.append((results[proof.verdict], _FINDINGS[proof.verdict], "solver"))
    steps = [
        Step(
            step_number=number,
            statement=str(formula),
            justification=reason,
            rule=rule,
            dependencies=[*range(1, number)] if rule == "solver" else [],
        )
        for number, (formula, reason, rule) in enumerate(lines, 1)
    ]
    statuses: dict[str, Any] = {"proved": "proven", "refuted": "refuted", "unknown": "undecidable"}
    return Theorem(
        name=name,
        status=statuses.get(proof.verdict, "unproven"),
        verdict=proof.verdict,
        is_valid=proof.verdict == "proved",
        confidence=float(proof.verdict == "proved"),
        proof=Derivation(steps=steps, method="z3", explanation=_FINDINGS[proof.verdict]),
        countermodel=proof.countermodel,
        formalization=readings,
    )


class Check(BaseModel):
    statement: str
    is_well_formed: bool
    issues: list[str]
    formula: str | None


class Checks(BaseModel):
    checks: list[Check]


@tool("check-syntax", read_only=True, related=["prove"], example={"statements": ["P -> (Q"]})
def check_syntax(
    statements: Annotated[
        list[Remark], Field(min_length=1, max_length=100), "Formulas or plain forms."
    ],
) -> Checks:
    """Say which statements are formulas or plain forms, and how each is read. Asks no model."""
    problems = {text: logic.problem_in([text]) for text in statements}
    read = iter(read_statements([text for text in statements if not problems[text]]))
    checks = []
    for text in statements:
        formula = None if (problem := problems[text]) else next(read)
        issues = [] if formula else [problem or "It is neither a formula nor in a plain form."]
        shown = str(formula) if formula else None
        checks.append(
            Check(statement=text, is_well_formed=not issues, issues=issues, formula=shown)
        )
    return Checks(checks=checks)


class Symbol(BaseModel):
    name: Name = Field(description="As the constraints spell it.")
    type: Literal["variable", "constant", "function"] = Field(
        default="variable", description="Only a label."
    )
    domain: Domain = Field("real", description="For a function, that of its result.")


class Constraint(BaseModel):
    expression: Statement = Field(description="Such as `x > 5`, `x in [1, 9]` or `p -> x = 3`.")
    type: Annotated[str, Field(max_length=100)] = Field("", description="Only a label.")
    symbols: list[Name] = Field([], max_length=200, description="Each must be declared.")


class Conflict(BaseModel):
    constraint1: str
    constraint2: str
    constraints: list[str] = Field(description="All of them. Any fewer can hold together.")
    conflict_type: Literal["equality_conflict", "inequality_conflict"]
    explanation: str


class Consistency(BaseModel):
    is_consistent: bool | None = Field(description="Null if the time ran out.")
    solution: dict[str, Any] | None
    conflicts: list[Conflict]
    explanation: str
    formalization: list[Reading]


@tool(
    "check-constraints",
    read_only=True,
    judges=True,
    example={"symbols": [{"name": "x"}], "constraints": [{"expression": "2 * x = 3"}]},
)
def check_constraints(
    symbols: Annotated[list[Symbol], Field(max_length=200), "Every name that the constraints use."],
    constraints: Annotated[
        list[Constraint], Field(min_length=1, max_length=500), "What must all hold."
    ],
) -> Consistency:
    """Find values that satisfy all the constraints, or a minimal set of them that conflict."""
    domains = {symbol.name: symbol.domain for symbol in symbols}
    if any(domains[symbol.name] != symbol.domain for symbol in symbols):
        raise UsageError("A symbol is declared twice, with two domains.")
    for name in sorted({name for each in constraints for name in each.symbols} - domains.keys()):
        raise UsageError(f"`{name}` is not declared. Add it to the symbols.")
    nodes, readings = _formalize([each.expression for each in constraints], [*domains])
    solution = logic.solve(nodes, domains)
    conflicts, explanation = [], "The solution satisfies every constraint."
    if solution.is_consistent is None:
        explanation = _FINDINGS["unknown"]
    elif not solution.is_consistent:
        ids = [f"constraint-{at + 1}" for at in solution.conflict]
        texts = "; ".join(constraints[at].expression for at in solution.conflict)
        explanation = f"No values satisfy all of: {texts}"
        equalities = all(nodes[at].kind == "=" for at in solution.conflict)
        conflicts.append(
            Conflict(
                constraint1=ids[0],
                constraint2=ids[min(1, len(ids) - 1)],
                constraints=ids,
                conflict_type="equality_conflict" if equalities else "inequality_conflict",
                explanation=explanation,
            )
        )
    return Consistency(
        is_consistent=solution.is_consistent,
        solution=solution.values,
        conflicts=conflicts,
        explanation=explanation,
        formalization=readings,
    )


def _formalize(texts: list[str], declared: Sequence[str] = ()) -> tuple[list[Node], list[Reading]]:
    read = read_statements(texts)
    known = [*filter(None, read)]
    prose = [text for text, node in zip(texts, read, strict=True) if node is None]
    translations = iter(_translate(prose, known, declared) if prose else ())
    nodes = [node or next(translations) for node in read]
    return nodes, [
        Reading(text=text, formula=str(node), by_model=own is None)
        for text, node, own in zip(texts, nodes, read, strict=True)
    ]


def _translate(prose: list[str], known: list[Node], declared: Sequence[str]) -> list[Node]:
    """One sentence at a time, each with the names so far, so that they share a vocabulary."""

    def work(formalizer: Formalizer) -> list[Node]:
        found: list[Node] = []
        for sentence in prose:
            context.progress(len(found), len(prose), "translating")
            used = (n for formula in known + found for n in formula.walk() if n.kind == "name")
            names = {
                f"{n.name}({', '.join('_' * len(n.parts))})" if n.parts else n.name for n in used
            }
            translated = formalizer.translate(sorted({*declared, *names}), sentence)
            found.append(formulas.parse(translated))
        return found

    # A wrong translation would get the solver's verdict, which a reader takes as certain.
    rubrics.require_chosen_model(prose, [Formalizer.formula])
    return consult(Formalizer, "formalize", prose, work, Formalizer.formula)
