"""`detect-contradictions`, in the `critique` group."""

from __future__ import annotations

from contextlib import suppress
from typing import Annotated, Any

from pydantic import BaseModel, Field

from ...runtime.hosting import side_by_side
from ...tools import ToolError, tool
from ...tools.errors import NoModel
from ..engines import arguments, logic
from ..engines.arguments import Line
from ..fields import Id, Success, new_id
from ..judges import consult
from ..judges.answers import Level
from ..judges.quotes import holders, quoting
from ..judges.reviewer import Comparison, Reviewer
from ..records import now
from ..thoughts import store
from .critique import THOUGHT_LIMIT, thoughts_of


class Contradiction(BaseModel):
    id: str = Field(default_factory=lambda: new_id("contradiction"))
    thought_id_1: str
    thought_id_2: str
    thought_ids: list[str] = Field(description="All that take part, which may be one or many.")
    contradictory_at: str
    quotes: list[str]
    severity: Level
    by_model: bool
    detected_at: str = Field(default_factory=now)


class Contradictions(Success):
    contradictions: list[Contradiction]
    count: int
    thoughts_compared: int
    rubric: dict[str, Any] | None = Field(
        default=None, description="With no model: how to check what the solver could not."
    )


@tool("detect-contradictions", read_only=True, judges=True, example={"mode": "linear"})
def detect_contradictions(
    thought_ids: Annotated[
        list[Id] | None, Field(max_length=THOUGHT_LIMIT), "The thoughts to compare."
    ] = None,
    branch_id: Annotated[Id | None, "Or those of this branch."] = None,
    mode: Annotated[Id | None, "Or those of this mode."] = None,
) -> Contradictions:
    """Find thoughts that cannot all be true, among those named, or all of a branch or a
    mode. The solver decides formulas and plain forms, and a model reads the rest.
    """
    if bool(thought_ids) == bool(branch_id or mode):
        code = "INVALID_PARAMETER" if thought_ids else "MISSING_REQUIRED"
        raise ToolError(code, "Give `thought_ids`, or else `branch_id` or `mode`.")
    thoughts = map(store.get, thought_ids) if thought_ids else thoughts_of(branch_id, mode)
    texts = {thought.id: thought.content for thought in thoughts}
    read = dict(zip(texts, arguments.read([*texts.values()]), strict=True))
    formal = [(id, line) for id, lines in read.items() for line in lines or ()]
    proofs, rubric = [*map(_proved, _solvable_parts(formal))], None
    found = [each for proved, _ in proofs for each in proved]
    if not (all(is_settled for _, is_settled in proofs) and all(read.values())):
        known = [{*each.thought_ids} for each in found]
        try:
            found += [each for each in _noticed(texts) if {*each.thought_ids} not in known]
        except NoModel as error:
            if not found:
                raise
            rubric = error.rubric
    return Contradictions(
        contradictions=found, count=len(found), thoughts_compared=len(texts), rubric=rubric
    )


def _solvable_parts(formal: list[tuple[str, Line]]) -> list[list[tuple[str, Line]]]:
    """More lines than the solver takes are split, but never those that shared names connect."""
    if len(formal) < logic.STATEMENT_LIMIT:
        return [formal]
    from networkx.utils import UnionFind

    groups: UnionFind[int | str] = UnionFind()
    for at, (_, line) in enumerate(formal):
        groups.union(at, *(node.name for node in line.formula.walk() if node.name))
    parts: list[list[int]] = [[]]
    for group in groups.to_sets():
        lines = [member for member in group if isinstance(member, int)]
        if len(parts[-1]) + len(lines) >= logic.STATEMENT_LIMIT:
            parts.append([])
        parts[-1] += lines
    return [[formal[at] for at in sorted(part)] for part in parts]


def _proved(formal: list[tuple[str, Line]]) -> tuple[list[Contradiction], bool]:
    """The solver's findings, and whether they leave nothing for a model to find."""
    found: list[Contradiction] = []
    with suppress(arguments.Undecided):
        while len(formal) < logic.STATEMENT_LIMIT:
            lines = [line for _, line in formal]
            if not (clashing := arguments.conflict(lines)):
                return found, not arguments.turns_on_words(lines)
            ids, quotes = [formal[at][0] for at in clashing], [lines[at].text for at in clashing]
            why = f"These cannot all be true: {' / '.join(quotes)}"
            found.append(_between(ids, quotes, why, "high", by_model=False))
            # The latest statement is set aside, to see what else conflicts.
            formal = formal[: clashing[-1]] + formal[clashing[-1] + 1 :]
    return found, False


def _noticed(texts: dict[str, str]) -> list[Contradiction]:
    """One request picks the pairs to look at, as there are far more than a budget has requests."""

    def work(reviewer: Reviewer) -> list[tuple[list[str], Comparison]]:
        with quoting(*texts.values()):
            suspects = reviewer.suspects([*texts.values()]).pairs
        quoted = ([each.statement, each.contradicted_by] for each in suspects)
        pairs = [*{frozenset(pair): pair for pair in quoted if pair[0] != pair[1]}.values()]
        return side_by_side(lambda p: (p, reviewer.delegate(Reviewer).comparison(*p)), pairs)

    return [
        _between(
            [holders(quote, texts)[0] for quote in pair],
            pair,
            found.explanation,
            found.importance,
            by_model=True,
        )
        for pair, found in consult(
            Reviewer, "compare", texts, work, Reviewer.suspects, Reviewer.comparison
        )
        if found.relation == "contradictory"
    ]


def _between(
    ids: list[str], quotes: list[str], why: str, severity: Level, by_model: bool
) -> Contradiction:
    return Contradiction(
        thought_id_1=ids[0],
        thought_id_2=ids[-1],
        thought_ids=[*dict.fromkeys(ids)],
        contradictory_at=why,
        quotes=quotes,
        severity=severity,
        by_model=by_model,
    )
