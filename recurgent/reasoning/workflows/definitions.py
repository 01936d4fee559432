"""What a workflow is made of, and the order that its steps can take."""

from __future__ import annotations

import graphlib
import operator
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from ...errors import UsageError
from ...tools import ToolError
from ...tools.schemas import PYTHON_TYPES
from ..fields import Id, Name, Remark
from . import references

STEP_LIMIT, DEFINITION_LIMIT = 50, 1_000_000


_TYPES = PYTHON_TYPES | {"number": int | float}
_ORDERS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


class Condition(BaseModel):
    type: Remark = Field("", description="Only a label.")
    field: Name = Field(description="A dotted path.")
    operator: Literal["gt", "gte", "lt", "lte", "eq", "ne", "contains", "not_contains"]
    value: Any = Field(default=None, description="What the field is compared with.")

    def holds(self, scope: Mapping[str, Any]) -> bool:
        """Null passes no test but `eq` and `ne`. A field that is not there is an error."""
        wanted, found = references.fill(self.value, scope), references.look_up(self.field, scope)
        try:
            if self.operator in _ORDERS:
                return bool(_ORDERS[self.operator](found, wanted))
            matches = found == wanted if self.operator in ("eq", "ne") else wanted in found
        except TypeError:
            if found is None:
                return False
            raise UsageError(
                f"`{self.field}` is a {type(found).__name__}, which `{self.operator}` cannot "
                f"compare with a {type(wanted).__name__}."
            ) from None
        return matches is (self.operator in ("eq", "contains"))


class Transform(BaseModel):
    type: Literal["extract_field", "map", "filter"]
    config: dict[str, Any] = Field(description="`field`; old key to new key; or `fields` to keep.")

    @model_validator(mode="after")
    def _is_configured(self) -> Self:
        names = {
            "extract_field": [self.config.get("field")],
            "map": [*self.config.values()],
            "filter": self.config.get("fields"),
        }[self.type]
        if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
            raise ValueError("extract_field needs a `field`, map new keys, and filter `fields`")
        return self

    def applied_to(self, reply: dict[str, Any]) -> Any:
        if self.type == "extract_field":
            return references.look_up(self.config["field"], reply)
        for key in self.config["fields"] if self.type == "filter" else self.config:
            if key not in reply:
                raise references.Missing(key, key, reply)
        if self.type == "filter":
            return {key: value for key, value in reply.items() if key in self.config["fields"]}
        kept = {key: value for key, value in reply.items() if key not in self.config}
        return kept | {new: reply[old] for old, new in self.config.items()}


class Step(BaseModel):
    id: Id = Field(description="References name its result by this.")
    tool: Id = Field(description="The tool to call.")
    description: Remark = ""
    input: dict[str, Any] = Field({}, description="May hold {{name.path}}: a result or an input.")
    depends_on: list[Id] = Field(
        [], max_length=STEP_LIMIT, description="Steps that must end first."
    )
    store_as: Annotated[str, Field(max_length=100, description="A second name for its result.")] = (
        ""
    )
    condition: Condition | None = Field(
        default=None, description="It is skipped unless this holds."
    )
    transform: Transform | None = Field(default=None, description="Reshapes its result.")
    optional: bool = Field(False, description="If it fails, the run goes on.")
    always: bool = Field(False, description="It runs even after a failure.")
    metadata: dict[str, Any] = {}

    def names_read(self) -> set[str]:
        test = self.condition
        names = {*references.names_in([self.input, test and test.value])}
        return names | {references.root_of(test.field)} if test else names


class Input(BaseModel):
    type: Literal["string", "number", "boolean", "array", "object"] = "string"
    required: bool = False
    default: Any = Field(default=None, description="Its value if it is left out.")
    description: Remark = ""
    max_items: int | None = None
    max_length: int | None = Field(None, description="Of a text, or of each text in an array.")

    def checked(self, name: str, value: Any) -> Any:
        if value in (None, "", []):
            if self.required:
                raise ToolError("MISSING_REQUIRED", f"`input.{name}`: Required, and missing.")
            return self.default
        if self.type == "array" and isinstance(value, str):
            value = [value]
        if not isinstance(value, _TYPES[self.type]):
            raise UsageError(f"`input.{name}` must be of the type {self.type}.")
        items = value if isinstance(value, list) else [value]
        if self.max_items and len(items) > self.max_items:
            raise UsageError(f"`input.{name}` may have {self.max_items} items at most.")
        if self.max_length and any(len(x) > self.max_length for x in items if isinstance(x, str)):
            raise UsageError(f"A text in `input.{name}` may have {self.max_length:,} characters.")
        return value


class Workflow(BaseModel):
    id: Id = Field(description="The name to run it by.")
    name: Name
    description: Remark = ""
    type: Literal["sequential", "parallel", "conditional"] = Field(
        description="How the steps are ordered."
    )
    steps: list[Step] = Field(min_length=1, max_length=STEP_LIMIT)
    input_schema: dict[Id, Input] = Field({}, description="If given, inputs are checked by it.")
    output: dict[str, Any] | None = Field(None, description="The final result, with references.")
    metadata: dict[str, Any] = {}
    created_at: Remark = ""

    def checked_input(self, given: dict[str, Any]) -> dict[str, Any]:
        if not (fields := self.input_schema):
            return given
        for name in sorted(given.keys() - fields.keys()):
            raise UsageError(f"{self.id} takes no `{name[:100]}`. It takes: {', '.join(fields)}.")
        return {name: field.checked(name, given.get(name)) for name, field in fields.items()}

    def require_known_names(self, inputs: Iterable[str]) -> None:
        """Refuse a reference to what is neither an input nor the result of an earlier step."""
        known = dict.fromkeys([*inputs, "run"])
        for stage in self.stages():
            for step in stage:
                references.require_known(
                    [step.input, step.condition and step.condition.value], known
                )
                if step.condition:
                    references.look_up(step.condition.field, known)
            known |= {name: None for step in stage for name in (step.id, step.store_as) if name}
        references.require_known(self.output, known)

    def stages(self) -> list[list[Step]]:
        """The steps, grouped into those that start together. Refuses what cannot be run."""
        steps = {step.id: step for step in self.steps}
        [(commonest, count)] = Counter(step.id for step in self.steps).most_common(1)
        if count > 1:
            raise UsageError(f"{count} steps have the id `{commonest}`. Give each its own.")
        for step in self.steps:
            for id in sorted(set(step.depends_on) - steps.keys()):
                raise UsageError(f"`{step.id}` depends on `{id}`, which is no step's id.")
        sorter = graphlib.TopologicalSorter(self._awaited())
        try:
            sorter.prepare()
        except graphlib.CycleError as error:
            order = " A sequential workflow runs in list order." * (self.type == "sequential")
            cycle = " -> ".join(error.args[1])
            raise UsageError(f"Steps wait for each other in a cycle: {cycle}.{order}") from None
        stages, ready = [], set[str]()
        while ready := ready | {*sorter.get_ready()}:
            stage = [step for step in self.steps if step.id in ready]
            stages.append(stage if self.type == "parallel" else stage[:1])
            started = {step.id for step in stages[-1]}
            sorter.done(*started)
            ready -= started
        return stages

    def _awaited(self) -> dict[str, set[str]]:
        awaited = {}
        for at, step in enumerate(self.steps):
            read = step.names_read()
            if self.type == "sequential":
                before = self.steps[:at][-1:]
            else:
                by_id = read - self.input_schema.keys()
                before = [it for it in self.steps if it.id in by_id or it.store_as in read]
            awaited[step.id] = {it.id for it in before if it is not step} | {*step.depends_on}
        return awaited


Category = Literal["code", "architecture", "research", "testing", "documentation", "operations"]


class Preset(Workflow):
    category: Category
