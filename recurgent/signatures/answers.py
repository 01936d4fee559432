"""Reads a model's JSON answer as the type that was asked for, and loses nothing on the way.

pydantic reads each JSON fraction as a float, and knows an enum only by its values. So the answer
is first walked beside its schema, which says where a decimal or a member's name may stand.
"""

from __future__ import annotations

import contextlib
import enum
import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from . import loose_json
from .validation import Expectation, Mismatch, jsonable
from .whole_values import says_its_name

Schema = dict[str, Any]

_DECIMAL, _MEMBERS = "x-decimal", "x-members"
# Neither `json` nor pydantic reads or writes an integer of more digits.
_LONG_INTEGER = 4000
_CITATION = re.compile(r"\[\d{1,3}\]")
# A reply that begins so was meant as JSON, and is no text that merely lacks its quotes.
_MEANT_AS_JSON = re.compile(r'```(?i:json)|\[*\s*\{\s*["}]|\[\s*["\]\[]|\[[-\d\s,.]*\]?\Z')


class AnswerReader:
    """Reads answers to one question."""

    def __init__(self, expected: Expectation) -> None:
        self.expected = expected
        #: The members of each enum in the type. Its place in the schema has an index into this.
        self._enums: list[list[enum.Enum]] = []
        is_plain = "type" in expected.schema and expected.spec in (str, bool, float)
        is_marked = not (is_plain or isinstance(expected.spec, dict))
        self._schema = self._marked_schema() if is_marked else expected.schema
        self._has_objects = False

    @property
    def legend(self) -> str:
        """What the values of the answer's enums mean, where they do not say so themselves."""
        lines = [
            f"The values of {type(members[0]).__name__} in the answer mean: "
            + ", ".join(f"{json.dumps(jsonable(each.value))} = {each.name}" for each in members)
            for members in self._enums
            if not all(map(says_its_name, members))
        ]
        return "\n".join(dict.fromkeys(lines))

    def read_reply(self, reply: str) -> Any:
        """The answer in a reply, which a server may have left bare, fenced or among prose."""
        bare, is_text = reply.strip(), self.expected.schema.get("type") == "string"
        if not bare:
            raise Mismatch("it is empty")
        try:
            return self.read(bare)
        except Mismatch:
            if is_text:
                return self.read(json.dumps(bare))
            for found in self._found_in(bare):
                return found
            raise

    def _found_in(self, reply: str) -> Iterator[Any]:
        """What a reply that is not the JSON of an answer may mean, the likeliest first."""
        if block := loose_json.fenced(reply):
            with contextlib.suppress(Mismatch):
                yield self.read(block)
        fitting = {}
        for part in loose_json.bracketed(reply):
            with contextlib.suppress(Mismatch):
                fitting["".join(part.split())] = self.read(part)
        if len(fitting) > 1:
            fitting = {part: it for part, it in fitting.items() if not _CITATION.fullmatch(part)}
        if len(fitting) > 1:
            raise Mismatch("it holds more than one answer")
        yield from fitting.values()
        if not _MEANT_AS_JSON.match(reply):
            for text in ["null"] * (reply == "None") + [json.dumps(reply)]:
                with contextlib.suppress(Mismatch):
                    yield self.read(text)

    def read(self, text: str) -> Any:
        """The value of an answer that is JSON. Raises Mismatch."""
        self._has_objects = False
        try:
            data = json.loads(text, strict=False, parse_float=Decimal, parse_int=self._integer)
            value = self._convert(data, [self._schema])
        except (ValueError, ArithmeticError, RecursionError) as error:
            raise Mismatch(f"it is not JSON ({error})") from None
        if self._has_objects:
            return self.expected.check(value, strict=False)
        return self.expected.check_json(value)

    def _integer(self, digits: str) -> int:
        self._has_objects |= len(digits) > _LONG_INTEGER
        return int(Decimal(digits))

    def _marked_schema(self) -> Schema:
        import pydantic
        from pydantic.json_schema import GenerateJsonSchema

        def marked(schema: Schema, values: list[Any]) -> Schema:
            if members := [value for value in values if isinstance(value, enum.Enum)]:
                schema[_MEMBERS] = len(self._enums)
                self._enums.append(members)
            return schema

        class Marking(GenerateJsonSchema):
            """Makes a schema that marks the places of decimals and of enums."""

            def decimal_schema(self, schema: Any) -> Schema:
                return {_DECIMAL: True}

            def enum_schema(self, schema: Any) -> Schema:
                return marked(super().enum_schema(schema), schema["members"])

            def literal_schema(self, schema: Any) -> Schema:
                return marked(super().literal_schema(schema), schema["expected"])

        return pydantic.TypeAdapter(self.expected.spec).json_schema(schema_generator=Marking)

    def _options(self, schemas: list[Any]) -> Iterator[Schema]:
        """The schemas that a value may meet, with references followed and unions spread out."""
        for schema in schemas:
            if isinstance(schema, dict):
                yield schema
                target = self._schema.get("$defs", {}).get(schema.get("$ref", "").split("/")[-1])
                inner = [each for word in ("anyOf", "oneOf") for each in schema.get(word, ())]
                yield from self._options([target, *inner])

    def _convert(self, data: Any, schemas: list[Any]) -> Any:
        options = [*self._options(schemas)]
        if type(data) is str:
            data = _in_listed_case(data, options)
        is_typed = not isinstance(self.expected.spec, dict)
        if is_typed and (exact := self._exact(data, options)) is not None:
            self._has_objects = True
            return exact
        if isinstance(data, dict):
            options = [option for option in options if _may_describe(option, data)]
            keys = [option.get("propertyNames") for option in options]
            return {
                self._convert(key, keys): self._convert(item, [_field(o, key) for o in options])
                for key, item in data.items()
            }
        if isinstance(data, list):
            return [
                self._convert(item, [_item(option, at) for option in options])
                for at, item in enumerate(data)
            ]
        return float(data) if isinstance(data, Decimal) else data

    def _exact(self, data: Any, options: list[Schema]) -> Any:
        """The number or the member that `data` means, where pydantic would not find it."""
        kinds = [each.get("type") for each in options if "enum" not in each]
        if isinstance(data, Decimal):
            if any(_DECIMAL in option for option in options):
                return data
            is_whole = data.adjusted() < _LONG_INTEGER and data == data.to_integral_value()
            return int(data) if is_whole and "integer" in kinds and "number" not in kinds else None
        if type(data) is int and "integer" not in kinds:
            return Decimal(data) if any(_DECIMAL in option for option in options) else None
        members = [each for o in options if _MEMBERS in o for each in self._enums[o[_MEMBERS]]]
        if isinstance(data, list) and members:  # JSON has no tuples.
            plain = self._convert(data, [])
            return next((each for each in members if jsonable(each.value) == plain), None)
        if type(data) is str and "string" not in kinds and all(m.value != data for m in members):
            named = (m for m in members if data in (m.name, f"{type(m).__name__}.{m.name}"))
            return next(named, None)
        return None


def _in_listed_case(text: str, options: list[Schema]) -> str:
    """Anthropic may change the case of a listed value. It is put back where one value matches."""
    listed = [it for each in options for it in each.get("enum", [each.get("const")])]
    is_free = any(
        it.get("type") == "string" and not it.keys() & {"enum", "const"} for it in options
    )
    alike = {each for each in listed if _folded(each) == text.casefold()}
    return alike.pop() if len(alike) == 1 and not is_free else text


def _folded(value: Any) -> Any:
    return value.casefold() if isinstance(value, str) else value


def _may_describe(schema: Schema, data: dict[str, Any]) -> bool:
    """In a union of records, a field's type is that of the record which the data is meant as."""
    fields = schema.get("properties", {})
    given = [(data[key], fields[key]) for key in data if isinstance(fields.get(key), dict)]
    tags_fit = all(_folded(value) == _folded(field.get("const", value)) for value, field in given)
    return data.keys() >= {*schema.get("required", ())} and tags_fit


def _field(schema: Schema, key: str) -> Any:
    others = [*schema.get("patternProperties", {}).values(), schema.get("additionalProperties")]
    return schema.get("properties", {}).get(key, others[0])


def _item(schema: Schema, at: int) -> Any:
    first = schema.get("prefixItems", ())
    return first[at] if at < len(first) else schema.get("items")
