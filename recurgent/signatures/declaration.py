"""What a subclass of `Agent` declares: its role, its state, and who answers each method."""

from __future__ import annotations

import ast
import copy
import dataclasses
import dis
import functools
import inspect
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..errors import UsageError
from ..storage.secret_names import of_argument, of_result
from . import docstrings, outlines
from .validation import Expectation, Mismatch

Function = TypeVar("Function", bound=Callable[..., Any])

RESERVED = frozenset({"for", "for_", "remember", "delegate", "runtime_context"})


def judge(method: Function) -> Function:
    """Mark a declared method as one that the model answers each time, in its return type."""
    if not (inspect.isfunction(method) and is_stub(method)):
        raise UsageError(
            "@judge goes on a method whose body is only a docstring, `...` or "
            "`raise NotImplementedError`."
        )
    method.is_judge = True  # type: ignore[attr-defined]
    return method


class Declared:
    """A method or a plain function whose body is left to the model."""

    def __init__(
        self,
        name: str,
        function: types.FunctionType,
        scope: dict[str, Any],
        takes_self: bool = True,
    ) -> None:
        self.name, self.function, self._scope = name, function, scope
        self._takes_self = takes_self
        self.doc = docstrings.docstring_of(function)
        self.is_judge = getattr(function, "is_judge", False)
        self.is_async = inspect.iscoroutinefunction(function)

    @property
    def names(self) -> dict[str, Any]:
        """What its annotations and examples can refer to."""
        return self.function.__globals__ | self._scope

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        """The signature without `self`, resolved late so that it may name later classes."""
        hints, written = _hints(self.function, self._scope), inspect.signature(self.function)
        parameters = [
            parameter.replace(annotation=hints.get(parameter.name, parameter.empty))
            for parameter in self.written_parameters
        ]
        return inspect.Signature(parameters, return_annotation=hints.get("return", written.empty))

    @property
    def first_parameter(self) -> inspect.Parameter | None:
        """The parameter that the items of a `map` or an audit fill."""
        return next(iter(self.signature.parameters.values()), None)

    @property
    def written_parameters(self) -> list[inspect.Parameter]:
        """Its parameters but `self`, with annotations that need not be defined yet."""
        return [*inspect.signature(self.function).parameters.values()][self._takes_self :]

    @functools.cached_property
    def shape(self) -> tuple[int, tuple[str, ...]] | None:
        """The shape that all its calls have once they are bound, unless it is variadic."""
        parameters = self.written_parameters
        if any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in parameters):
            return None
        keywords = sorted(each.name for each in parameters if each.kind is each.KEYWORD_ONLY)
        return len(parameters) - len(keywords), tuple(keywords)

    @functools.cached_property
    def expectations(self) -> dict[str, Expectation]:
        """The checks for each annotated parameter, and for the result under "return"."""
        found = {}
        for name, parameter in self.signature.parameters.items():
            kind = parameter.annotation
            if kind is not parameter.empty:
                variadic: dict[Any, Any] = {
                    parameter.VAR_POSITIONAL: types.GenericAlias(tuple, (kind, ...)),
                    parameter.VAR_KEYWORD: types.GenericAlias(dict, (str, kind)),
                }
                kind, called = variadic.get(parameter.kind, kind), of_argument(self.name, name)
                found[name] = Expectation(kind, trust_instances=True, name=called)
        if self.signature.return_annotation is not self.signature.empty:
            found["return"] = Expectation(
                self.signature.return_annotation, name=of_result(self.name)
            )
        return found


@dataclass(eq=False)
class Declaration:
    """The members of an agent's class, sorted by kind. A plain `Agent` has an empty one."""

    name: str = ""
    role: str = ""
    methods: dict[str, Declared] = field(default_factory=dict)
    #: Public methods with real bodies.
    on_host: dict[str, Any] = field(default_factory=dict)
    #: Public properties and constants.
    computed: dict[str, Any] = field(default_factory=dict)
    #: Each annotated attribute, with the class that annotates it.
    fields: dict[str, type] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)
    #: The defaults that the class itself gives, which `Agent` takes off it.
    own_defaults: dict[str, Any] = field(default_factory=dict)
    scope: dict[str, Any] = field(default_factory=dict)
    #: The class's module and source file, and whether it is a function there that makes the class.
    module: str = ""
    file: str | None = None
    is_local: bool = False
    #: For the class behind a plain function, the function's name. `name` is then its module's.
    function: str = ""
    #: The settings that the class statement or the decorator itself gives.
    keywords: dict[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def read(cls, kind: type, base: type, frame: types.FrameType) -> Declaration:
        while frame.f_back and frame.f_code.co_name in ("__init_subclass__", "__new__"):
            frame = frame.f_back
        scope = scope_of(frame)
        declaration = cls(kind.__name__, kind.__name__, scope=scope | {kind.__name__: kind})
        declaration.module, declaration.is_local = kind.__module__, "<locals>" in kind.__qualname__
        declaration.file = file_of(frame.f_globals)
        for ancestor in reversed(kind.__mro__):
            if ancestor not in base.__mro__ and ancestor is not typing.Generic:
                declaration._add(ancestor, is_agent=issubclass(ancestor, base))
        return declaration

    def _add(self, kind: type, is_agent: bool) -> None:
        if is_agent:
            self.role = docstrings.docstring_of(kind) or self.role
        for name, hint in inspect.get_annotations(kind).items():
            if not name.startswith("_") and "ClassVar" not in str(hint):
                self.fields[name] = kind
        members = dict(vars(kind))
        if earlier := members.get("_declaration"):
            self.scope = earlier.scope | self.scope
            members |= earlier.own_defaults
        for name, member in members.items():
            if not name.startswith("_"):
                if is_agent and _is_wrapped_stub(member):
                    raise UsageError(
                        f"{kind.__name__}.{name} has no body, but the model writes only plain "
                        "methods. Declare one, and call it from the decorated one."
                    )
                self._add_member(name, getattr(member, "declared", member))
        own_defaults = {name: members[name] for name in self.fields.keys() & members.keys()}
        if own_defaults and not is_agent:
            raise UsageError(f"{kind.__name__} declares state, so it must subclass Agent.")
        self.own_defaults = own_defaults
        if clash := RESERVED & {*self.methods, *self.fields}:
            raise UsageError(f"{kind.__name__} cannot declare `{min(clash)}`: Agent has that name.")

    def _add_member(self, name: str, member: Any) -> None:
        for table in (self.methods, self.on_host, self.computed):
            table.pop(name, None)
        if isinstance(member, Declared):
            self.methods[name] = member
        elif name in self.fields:
            self.defaults[name] = member
        elif inspect.isfunction(member) and is_stub(member):
            self.methods[name] = Declared(name, member, self.scope)
        elif inspect.isroutine(member) and not isinstance(member, functools.cached_property):
            self.on_host[name] = member
        else:
            self.computed[name] = member

    def fresh_state(self) -> dict[str, Any]:
        state = {name: _initial(default) for name, default in self.defaults.items()}
        return {name: value for name, value in state.items() if value is not dataclasses.MISSING}

    @functools.cached_property
    def field_types(self) -> dict[str, Any]:
        return {name: _hints(owner, self.scope, name)[name] for name, owner in self.fields.items()}

    @functools.cached_property
    def _field_expectations(self) -> dict[str, Expectation]:
        found = {}
        for name, kind in self.field_types.items():
            default: Any = self.defaults.get(name)
            limits = default.metadata if is_pydantic_field(default) else ()
            found[name] = Expectation(
                typing.Annotated[kind, *limits] if limits else kind, name=name
            )
        return found

    def remarks(self, name: str) -> list[str]:
        """The limits and descriptions of a field."""
        lines = self._field_expectations[name].remarks(f"self.{name}")
        description = getattr(self.defaults.get(name), "description", None)
        is_described = description and is_pydantic_field(self.defaults[name])
        return [f"self.{name}: {description}", *lines] if is_described else lines

    def terms(self, name: str) -> str:
        """What a model is shown of a field or a method, in the same words on any Python."""
        if name in self.fields:
            kind = self.field_types[name]
            classes = map(outlines.definition, outlines.classes_in([kind]))
            return "\n".join(
                [f"{name}: {outlines.annotation(kind)}", *classes, *self.remarks(name)]
            )
        if name in self.methods:
            declared = self.methods[name]
            parameters, doc = outlines.signature(declared.signature), declared.doc
        elif inspect.isfunction(function := inspect.unwrap(self.on_host.get(name, object))):
            parameters = f"({', '.join(inspect.signature(function).parameters)})"
            doc = docstrings.docstring_of(function)
        else:
            return ""
        summary = doc.partition(">>>")[0].partition("\n")[0]
        return f"def {name}{parameters}: {summary}"

    def admit(self, key: str, value: Any) -> Any:
        """The value as it may be put in the state under `key`. Raises ValueError."""
        if self.function:
            raise ValueError(f"a function has no state, so `{key}` must be a local variable.")
        if not isinstance(key, str):
            raise ValueError(f"the state's keys are strings, not {type(key).__name__}.")
        if key in RESERVED or key in self.methods or key in self.on_host or key in self.computed:
            raise ValueError(f"`{key}` belongs to the class, so the state needs another name.")
        if key not in self.fields:
            return value
        try:
            return self._field_expectations[key].check(value)
        except Mismatch as mismatch:
            raise Mismatch(f"`{key}` does not fit its annotation: {mismatch}") from None

    def checks_items_apart(self, key: str) -> bool:
        """Whether a collection fits the field's annotation as soon as each of its items does."""
        spec = self._field_expectations[key].spec
        is_union = typing.get_origin(spec) in (typing.Union, types.UnionType)
        spec, *others = {*typing.get_args(spec)} - {types.NoneType} if is_union else [spec]
        kind = typing.get_origin(spec) or spec
        is_collection = getattr(kind, "__module__", "").startswith(("builtins", "collections"))
        return not others and (kind is Any or is_collection)


def scope_of(frame: types.FrameType) -> dict[str, Any]:
    """The local names that an annotation or an example can use. No others are kept alive."""
    scope = {} if frame.f_locals is frame.f_globals else dict(frame.f_locals)
    return {name: value for name, value in scope.items() if callable(value)}


def file_of(module_names: dict[str, Any]) -> str | None:
    """The file of a module. Jupyter names its notebook in `__session__`, and a REPL has none."""
    file = module_names.get("__file__") or module_names.get("__session__")
    return None if file == "<stdin>" else file


def is_pydantic_field(default: Any) -> bool:
    return type(default).__name__ == "FieldInfo"


def _initial(default: Any) -> Any:
    """Takes plain defaults, `dataclasses.field()` and `pydantic.Field()`."""
    if isinstance(default, dataclasses.Field):
        factory = default.default_factory
        return default.default if factory is dataclasses.MISSING else factory()
    if is_pydantic_field(default):
        required = default.is_required()
        return dataclasses.MISSING if required else default.get_default(call_default_factory=True)
    return copy.deepcopy(default)


def _hints(owner: Any, scope: dict[str, Any], only: str | None = None) -> dict[str, Any]:
    module = vars(inspect.getmodule(owner) or typing)
    written = inspect.get_annotations(owner)
    holder = types.SimpleNamespace(__annotations__={only: written[only]} if only else written)
    try:
        names = getattr(owner, "__globals__", module)
        return typing.get_type_hints(holder, names, scope, include_extras=True)
    except NameError as error:
        raise UsageError(
            f"An annotation of {owner.__qualname__} cannot be resolved: {error}. "
            "Import that name at run time, not only under TYPE_CHECKING."
        ) from None


def _is_wrapped_stub(member: Any) -> bool:
    """Whether a decorator would be skipped, or an empty body would quietly answer None."""
    if isinstance(member, property | functools.cached_property):
        inner = member.fget if isinstance(member, property) else member.func
    else:
        inner = inspect.getattr_static(member, "__wrapped__", None) and member.__wrapped__
    if not (inspect.isfunction(inner) and inspect.isfunction(inspect.unwrap(inner))):
        return False
    is_left_to_subclasses = getattr(member, "__isabstractmethod__", False) or (
        "NotImplementedError" in inner.__code__.co_names and not inspect.isfunction(member)
    )
    return is_stub(inner) and not is_left_to_subclasses


def is_stub(function: Any) -> bool:
    function = inspect.unwrap(function)
    if docstrings.has_computed_docstring(function):
        raise UsageError(
            f"The body of {function.__qualname__} is an f-string or other computed text, which "
            "Python takes for no docstring, so no model would see it. Write it as plain text."
        )
    # The bytecode is read, because a class typed into a REPL has no source.
    steps = [*dis.get_instructions(function)]
    names, operations = function.__code__.co_names, {step.opname for step in steps}
    if names == ("NotImplementedError",) and "RAISE_VARARGS" in operations:
        return not any("JUMP" in name or name.startswith("LOAD_FAST") for name in operations)
    plumbing = {"RESUME", "NOP", "RETURN_GENERATOR", "POP_TOP", "CALL_INTRINSIC_1", "RERAISE"}
    returns_none = operations - plumbing <= {"LOAD_CONST", "RETURN_VALUE", "RETURN_CONST"} and all(
        step.argval is None for step in steps if step.opname.endswith("CONST")
    )
    return returns_none and not _says_do_nothing(function)


def _says_do_nothing(function: Any) -> bool:
    """`pass` and `return` compile just as `...` does, yet they are real bodies."""
    tree = docstrings.definition_of(function)
    nodes = ast.walk(tree) if tree else ()
    return any(isinstance(node, ast.Pass | ast.Return | ast.Lambda) for node in nodes)
