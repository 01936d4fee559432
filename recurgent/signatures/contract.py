"""What a method promises: its declared signature and docstring, and its agent's deliverable."""

from __future__ import annotations

import functools
import json
import re
from typing import Any

from ..errors import UsageError
from ..sandbox.shared import record_types
from ..storage.redaction import Redactor
from . import outlines
from .declaration import Declared
from .secret_values import learn
from .validation import Expectation, Mismatch

#: How many positional arguments a call has, and which keywords.
Shape = tuple[int, tuple[str, ...]]


class Contract:
    """Checks one method's arguments and results, and puts its terms into words."""

    #: Whether only its text is at hand, so that results are neither checked nor converted.
    is_stored = False

    def __init__(
        self,
        method: str,
        declared: Declared | None = None,
        purpose: str | None = None,
        deliverable: Any = None,
    ) -> None:
        self.method, self.declared = method, declared
        self.purpose, self.deliverable = purpose, deliverable
        self._untyped: dict[Shape, tuple[str, ...]] = {}

    @classmethod
    def from_store(cls, method: str, text: str) -> Contract:
        contract = cls(method)
        contract.text, contract.is_stored = text, True
        return contract

    def require_valid_deliverable(self) -> None:
        spec = self.deliverable
        if not (spec is None or isinstance(spec, dict) or record_types.is_type(spec)):
            raise UsageError(f"`deliverable` must be a JSON Schema or a type, not {spec!r}.")
        _ = self._delivery

    @functools.cached_property
    def _delivery(self) -> Expectation | None:
        return None if self.deliverable is None else Expectation(self.deliverable)

    @functools.cached_property
    def returns(self) -> Expectation | None:
        return self.declared.expectations.get("return") if self.declared else None

    @functools.cached_property
    def classes(self) -> list[Any]:
        """The records and enums that it mentions."""
        annotations = [self.deliverable]
        if self.declared:
            annotations += [expected.spec for expected in self.declared.expectations.values()]
        return outlines.classes_in(annotations)

    @functools.cached_property
    def header(self) -> str | None:
        """The declaration as source: the `def` line and the docstring."""
        if self.declared is None:
            return None
        line = f"def {self.method}{outlines.signature(self.declared.signature)}:"
        return f"{line}\n{outlines.docstring(self.declared.doc)}" if self.declared.doc else line

    @functools.cached_property
    def remarks(self) -> list[str]:
        """The limits and descriptions of its types, which `text` does not have."""
        places = dict(self.declared.expectations) if self.declared else {}
        places |= {"the result": self._delivery} if self._delivery else {}
        lines = (line for place, expected in places.items() for line in expected.remarks(place))
        return [*dict.fromkeys(lines)]

    @property
    def deliverable_text(self) -> str | None:
        if isinstance(self.deliverable, dict):
            return json.dumps(self.deliverable, sort_keys=True)
        return None if self.deliverable is None else outlines.annotation(self.deliverable)

    @functools.cached_property
    def text(self) -> str:
        """The terms as JSON. A program serves only the contract that it was written for."""
        terms = {
            "header": self.header,
            "classes": [*map(outlines.definition, self.classes)],
            "purpose": self.purpose,
            "deliverable": self.deliverable_text,
        }
        return json.dumps({name: term for name, term in terms.items() if term})

    @functools.cached_property
    def text_without_secrets(self) -> str:
        """A default can be a secret, as in `password: str = os.environ["PASSWORD"]`."""
        redact = Redactor()
        parameters = self.declared.signature.parameters.values() if self.declared else ()
        for each in (*parameters, *(field for kind in self.classes for field in _fields(kind))):
            learn(redact, each.default, each.name)
        terms = json.loads(self.text)
        for name, term in terms.items():
            terms[name] = [*map(redact.code, term)] if name == "classes" else redact.code(term)
        return json.dumps(terms)

    @functools.cached_property
    def deliberate_exceptions(self) -> frozenset[str]:
        """The exceptions that an example expects. Raising one is a refusal, not a fault."""
        doc = self.declared.doc if self.declared else ""
        pattern = r"^( *)Traceback \(.*\):\n(?:\1[ .].*\n)*\1(?:\w+\.)*(\w+)"
        return frozenset(name for _, name in re.findall(pattern, doc, re.MULTILINE))

    def untyped_slots(self, shape: Shape) -> tuple[str, ...]:
        """The indexes and keywords of such a call's arguments that have no annotation."""
        if shape not in self._untyped:
            slots = [*map(str, range(shape[0])), *shape[1]]
            if self.declared:
                bound = self.declared.signature.bind(*slots[: shape[0]], **{k: k for k in shape[1]})
                untyped = [
                    v for k, v in bound.arguments.items() if k not in self.declared.expectations
                ]
                slots = [
                    slot for taken in untyped for slot in ([taken] if type(taken) is str else taken)
                ]
            self._untyped[shape] = () if self.is_stored else tuple(slots)
        return self._untyped[shape]

    def bind(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments checked, converted and in one shape, however they were passed."""
        bound = self._bound(args, kwargs)
        return bound.args, bound.kwargs

    def named(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        return dict(self._bound(args, kwargs).arguments)

    def _bound(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        assert self.declared
        try:
            bound = self.declared.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise UsageError(f"{self.method}() was called wrongly: {error}.") from None
        expectations = self.declared.expectations
        for name, value in bound.arguments.items():
            try:
                if name in expectations:
                    bound.arguments[name] = expectations[name].check(value)
            except Mismatch as mismatch:
                raise UsageError(
                    f"The argument `{name}` of {self.method}() does not fit its annotation: "
                    f"{mismatch}"
                ) from None
        bound.apply_defaults()
        return bound

    def check(self, result: Any, delivered: bool = True) -> Any:
        """The result, converted. Raises Mismatch. A sibling's result is not `delivered`."""
        if self.returns:
            result = self.returns.check(result)
        return self.check_delivery(result) if delivered and self._delivery else result

    def check_delivery(self, result: Any) -> Any:
        return self._delivery.check(result) if self._delivery else result


def _fields(kind: Any) -> list[Any]:
    return record_types.fields_of(kind) if record_types.is_record(kind) else []
