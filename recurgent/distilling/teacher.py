"""A judge as a source of labels. A label is the JSON of an answer."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ..batch.batches import Batches
from ..batch.columns import Column
from ..errors import RecurgentError, UsageError
from ..notices import Progress
from ..programs.program import digest
from ..runtime.agent import Outcome
from ..runtime.call import Call, current
from ..runtime.functions.operations import method_of
from ..runtime.llm import judging, prompts
from ..sandbox.shared.objects import copy_of
from ..signatures.answers import AnswerReader
from ..signatures.validation import jsonable
from ..signatures.whole_values import Unshowable, whole


class Teacher:
    """One judge, with what turns its items into texts and its labels into values."""

    def __init__(self, judge: Callable[..., Any]) -> None:
        self.internals, self.name = internals, name = method_of(judge, "distill")
        declared, self.title = internals.declaration.methods.get(name), f"{internals.label}.{name}"
        if not (declared and declared.is_judge):
            raise UsageError(
                f"distill() takes a @recurgent.judge, and {name} is answered by a program. "
                "Use recurgent.map."
            )
        self.declared, self._contract = declared, internals.contract(name)
        self._reader = AnswerReader(judging.expectation_of(self._contract))

    def question(self) -> str:
        """A digest of all that the model is shown besides the item."""
        call = Call(self.internals, self.name)
        asked = call.run(lambda call: prompts.for_judge(call, self._contract, {}))
        return digest(
            json.dumps([prompts.role_of(self.internals), asked, self._reader.expected.schema])
        )

    def takes(self, item: Any) -> bool:
        """Whether a call of the judge would accept the item."""
        try:
            self._contract.named((item,), {})
        except RecurgentError:
            return False
        return True

    def text_of(self, item: Any) -> str:
        if isinstance(item, str):
            return item
        try:
            return json.dumps(whole(item), ensure_ascii=False)
        except (Unshowable, RecursionError) as error:
            raise UsageError(
                f"distill() takes texts or plain data. An item is not: {error}."
            ) from None

    @property
    def is_tolerant(self) -> bool:
        return self.internals.settings.tolerant and current.get() is None

    def label_of(self, result: Any) -> str | None:
        if self.is_tolerant and result.status == "error":
            return None
        return json.dumps(jsonable(result.value if self.is_tolerant else result))

    def result_of(self, label: str) -> Any:
        value = self._reader.read(label)
        return Outcome("ok", value) if self.is_tolerant else value


class Labelling:
    """Asks the judge about chosen items, as one `map` under one budget, and holds all results."""

    def __init__(
        self,
        teacher: Teacher,
        items: list[Any],
        texts: list[str],
        column: Column | None,
        progress: Progress,
    ) -> None:
        self._teacher, self._items, self._column = teacher, items, column
        #: Equal for items that are the same question. None and "null" only have the same text.
        self._keys = [
            text if isinstance(item, str) else (text,)
            for item, text in zip(items, texts, strict=True)
        ]
        self._batches = Batches(teacher.internals, teacher.name, progress)
        self._batches.place_of_failure = self._place_of_failure
        #: For each key that the model has been or is being asked about, its turn among those.
        self._turns: dict[Hashable, int] = {}
        self._positions: list[int] = []
        self._local: dict[int, str] = {}

    @property
    def asked(self) -> int:
        return len(self._batches.results)

    def knows(self, position: int) -> bool:
        return self._turns.get(self._keys[position], self.asked) < self.asked

    def ask(self, positions: Sequence[int]) -> list[str | None]:
        """The model's labels. It is asked about each different item once."""
        for at in positions:
            if self._keys[at] not in self._turns:
                self._turns[self._keys[at]] = len(self._positions)
                self._positions.append(at)
        self._batches.run_here([self._items[at] for at in self._positions[self.asked :]])
        return [self._teacher.label_of(self._answer(at)) for at in positions]

    def add_local(self, labels: dict[int, str]) -> None:
        self._local = labels
        self._batches.done_elsewhere = len(labels)

    def results(self) -> list[Any]:
        """One for each item, which is None where there is none yet."""
        read = functools.cache(self._teacher.result_of)
        found = [
            self._answer(at) if self.knows(at) else (label := self._local.get(at)) and read(label)
            for at in range(len(self._items))
        ]
        # Equal items must not share a result that can be changed.
        return self._with_blanks([copy_of(result, {}) for result in found])

    def _answer(self, position: int) -> Any:
        return self._batches.results[self._turns[self._keys[position]]]

    def _with_blanks(self, results: list[Any]) -> list[Any]:
        blank = Outcome("ok") if self._teacher.is_tolerant else None
        return results if self._column is None else self._column.with_blanks(results, blank)

    def _place_of_failure(self) -> tuple[int, list[Any]]:
        return len(self._with_blanks([None] * self._positions[self.asked])), self.results()
