"""The definitions of records and enums, in the form of `signatures.outlines.definition`."""

from __future__ import annotations

import ast
import keyword
import unicodedata
from collections.abc import Callable, Iterable
from typing import NamedTuple

from ..sandbox.shared.wire import Tree

# What stands between the brackets of a `class` line, for each family of `shared.classes`.
_BASES = {
    "enum": "Enum",
    "strenum": "StrEnum",
    "strenum named": "str, Enum",
    "intenum": "IntEnum",
    "intenum named": "int, Enum",
    "flagenum": "IntFlag",
    "flagenum named": "Flag",
    "tuple": "NamedTuple",
    "dict": "TypedDict",
}
_FAMILIES = {bases: family for family, bases in _BASES.items()}
_DECORATORS = {"record": "dataclass", "ordered": "dataclass(order=True)"}
#: The value of a member, or the default of a field, that its definition does not spell out.
UNKNOWN: Tree = Ellipsis
#: The default of a field that has none.
REQUIRED: Tree = NotImplemented


class Definition(NamedTuple):
    """What a `class` statement says about a record or an enum."""

    name: str
    #: Its family and traits, as on the wire.
    family: str
    #: An enum's members with their values, or a record's fields with their defaults.
    members: dict[str, Tree]

    @property
    def base(self) -> str:
        return self.family.partition(" ")[0]

    @property
    def is_enum(self) -> bool:
        return self.base.endswith("enum")

    @property
    def spec(self) -> Tree:
        """The class as it travels on the wire, with no types for its fields."""
        members = [
            [name, value] if self.is_enum else [name, "Any", *_packed_default(value)]
            for name, value in self.members.items()
            if not (self.is_enum and value is UNKNOWN)
        ]
        return ["class", self.name, self.family, members]

    @property
    def can_be_written(self) -> bool:
        is_known = self.base in _BASES or self.base in _DECORATORS
        return is_known and all(map(is_name, [self.name, *self.members]))


def _packed_default(default: Tree) -> Tree:
    return [] if default is REQUIRED else [[]] if default is UNKNOWN else [[default]]


def is_name(text: str) -> bool:
    """Whether Python reads `text` as a name, and as this very one."""
    is_normal = text.isascii() or unicodedata.is_normalized("NFKC", text)
    return text.isidentifier() and is_normal and not keyword.iskeyword(text)


def looks_like_class(name: str) -> bool:
    """A name that nothing defines is taken for a class only if it starts with a capital."""
    return name.lstrip("_")[:1].isupper()


def read(node: ast.ClassDef, value: Callable[[ast.expr], Tree]) -> Definition:
    """Raises ValueError if the class holds anything but fields or members."""
    bases = ", ".join(ast.unparse(base).rpartition(".")[2] for base in node.bases)
    decorators = [*map(ast.unparse, node.decorator_list)]
    if bases in _FAMILIES and not decorators:
        family = _FAMILIES[bases]
    elif not bases and decorators in ([], *([each] for each in _DECORATORS.values())):
        family = "ordered" if _DECORATORS["ordered"] in decorators else "record"
    else:
        raise ValueError(f"{node.name} must be an enum, a NamedTuple or a dataclass")
    match node.keywords:
        case [ast.keyword("traits", ast.Constant(str(words)))]:
            family += f" {words}"
        case [_, *_]:
            raise ValueError(f"{node.name} may have no keyword but `traits`")
    found = Definition(node.name, family, {})
    for line in node.body:
        match line:
            case ast.Assign([ast.Name(name)], member) if found.is_enum:
                found.members[name] = value(member)
            case ast.AnnAssign(ast.Name(name), _, default) if not found.is_enum:
                found.members[name] = value(_made(default)) if default else REQUIRED
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case _:
                raise ValueError(f"{node.name} holds code, and only fields or members belong there")
    return found


def _made(default: ast.expr) -> ast.expr:
    """What `field(default_factory=...)` makes, or else the default itself."""
    match default:
        case ast.Call(ast.Name("field"), [], [ast.keyword("default_factory", factory)]):
            if isinstance(factory, ast.Lambda):
                return factory.body
            return ast.copy_location(ast.Call(factory, [], []), default)
    return default


def write(definition: Definition, lines: Iterable[str]) -> str:
    """The `class` statement with these lines as its body."""
    family, traits = definition.family, ""
    if family not in _BASES:
        family, _, traits = family.partition(" ")
    decorator = f"@{_DECORATORS[family]}\n" if family in _DECORATORS else ""
    bases = ", ".join(filter(None, [_BASES.get(family), traits and f"traits={traits!r}"]))
    head = f"{decorator}class {definition.name}{bases and f'({bases})'}:"
    return "\n    ".join([head, *lines]) if definition.members else f"{head} ..."
