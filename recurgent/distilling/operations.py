"""`recurgent.distill`, and what it gives."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..batch.columns import Column
from ..batch.drawing import listed
from ..batch.mapping import refuses_none
from ..errors import UsageError
from ..notices import Progress, notice
from ..runtime.agent import Method
from .teacher import Labelling, Teacher

if TYPE_CHECKING:
    from .learning import Learned

ITEM_LIMIT = 2_000_000
_IF_TOO_MANY = "Give it a random part of them, and call what it returns on the others."


def distill(judge: Callable[..., Any], items: Iterable[Any], agreement: float = 0.98) -> Distilled:
    """A label for each item, with the model asked only about a part of them.

    A classifier is learned from the judge's own answers. It labels an item only where it is so
    sure that, at 95% confidence, a share of `agreement` of all labels are those of the model.
    """
    teacher = _teacher(judge)
    if isinstance(agreement, bool) or not (
        isinstance(agreement, int | float) and 0.5 <= agreement < 1
    ):
        raise UsageError(
            f"`agreement` is a share from 0.5 to below 1, such as 0.98, and not {agreement!r}. "
            "To have the model answer every item, use recurgent.map."
        )
    from .learning import learn

    column = Column.of(items, skips_blanks=refuses_none(teacher.declared))
    given = listed(items if column is None else column, "distill", ITEM_LIMIT, _IF_TOO_MANY)
    question, texts = teacher.question(), [*map(teacher.text_of, given)]
    with Progress(teacher.title, len(given)) as progress:
        labelling = Labelling(teacher, given, texts, column, progress)
        learned = learn(texts, labelling.ask, agreement)
        rest = [at for at in range(len(given)) if not labelling.knows(at)]
        guesses = zip(rest, _sure_labels(learned, [texts[at] for at in rest]), strict=True)
        local = {at: label for at, label in guesses if label and teacher.takes(given[at])}
        labelling.add_local(local)
        labelling.ask([at for at in rest if at not in local])
    if given and not learned.classifier:
        notice(
            f"nothing could be learned from {teacher.title}, because {learned.obstacle}. "
            "The model was asked about every item"
        )
    elif given and not local:
        notice(f"learning from {teacher.title} took all of the items, so only new ones are spared")
    results = labelling.results()
    if column is not None:
        results = column.of_results(results, teacher.declared.signature.return_annotation)
    return Distilled(teacher, learned, question, results, labelling.asked)


class Distilled:
    """A judge with the classifier that was learned from it. Call it as you would the judge."""

    def __init__(
        self, teacher: Teacher, learned: Learned, question: str, results: Any, asked: int
    ) -> None:
        self._teacher, self._learned, self._question = teacher, learned, question
        #: A label for each item, as a list, or as a column if the items were one.
        self.results = results
        #: How many of them the model gave. Equal items are asked about once.
        self.asked = asked
        #: A lower bound, at 95% confidence, on the agreement with the model, over these items and
        #: new ones like them. It is 1 if nothing was learned, since the model then answers all.
        self.agreement = learned.threshold.agreement

    def __call__(self, item: Any) -> Any:
        """The item's label: from the classifier where it is sure, and otherwise from the model."""
        teacher = self._teacher
        # The classifier knows nothing of a state that has changed since.
        if (
            self._learned.classifier
            and teacher.question() == self._question
            and teacher.takes(item)
        ):
            [label] = _sure_labels(self._learned, [teacher.text_of(item)])
            if label is not None:
                return teacher.result_of(label)
        return Method(teacher.internals.agent, teacher.name)(item)

    def __repr__(self) -> str:
        counts = f"{self.asked:,} of {len(self.results):,} asked"
        return (
            f"<Distilled {self._teacher.title}: {counts}, agreement {self.agreement:.1%} or more>"
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the classifier to a file of arrays, without the items and their results."""
        from . import saving

        saving.save(Path(path), self._learned, self._question)

    @classmethod
    def load(cls, path: str | os.PathLike[str], judge: Callable[..., Any]) -> Distilled:
        """What `save` wrote, for the judge that it was learned from."""
        teacher = _teacher(judge)
        from . import saving

        learned, question = saving.load(Path(path))
        if question != teacher.question():
            raise UsageError(
                f"{path} was not learned from {teacher.title} as it is now: the role, docstring, "
                "types or state differ. Distil the judge again."
            )
        return cls(teacher, learned, question, [], 0)


def _teacher(judge: Callable[..., Any]) -> Teacher:
    teacher = Teacher(judge)
    if not importlib.util.find_spec("sklearn"):
        raise UsageError(
            "distill() needs scikit-learn. Install Recurgent with its `distill` extra, as in "
            '`pip install ".[distill]"`.'
        )
    return teacher


def _sure_labels(learned: Learned, texts: list[str]) -> list[str | None]:
    if not learned.classifier:
        return [None] * len(texts)
    guesses = zip(*learned.classifier.guess_texts(texts), strict=True)
    return [label if lead > learned.threshold.lead else None for label, lead in guesses]
