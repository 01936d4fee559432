"""The definitions in a syntax tree, and the names that it uses, with its aliases resolved."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node

    Match = tuple[int, dict[str, list[Node]]]
    #: A definition, its kind, and its name if the query captured one.
    _Found = tuple[Node, str, Node | None]

NAME_LIMIT = 200

_KINDS = ("function", "type", "extension")
_STANDARD = {
    **dict.fromkeys(("definition.function", "definition.method"), "function"),
    **dict.fromkeys(("reference.call", "reference.send"), "bare calls"),
    "definition": "type",
    "reference": "references",
}
_TYPE_ARGUMENTS = re.compile(r"(?<!operator)(?<!<)<(?:[^<>]|<[^<>]*>)*>?")
_FOLDER_MODULES = ("index", "__init__", "mod")


class Definition(NamedTuple):
    """A function or a type, with its offsets in bytes."""

    start: int
    end: int
    kind: str
    name: str


class Tags(NamedTuple):
    """What the queries found in one syntax tree."""

    #: In order, an outer one before those within it.
    definitions: list[Definition]
    #: Each is an offset, a relation and a name.
    links: list[tuple[int, str, str]]
    prefaces: list[Node]
    #: The offset and name of each variable, and of each name that is a call unless it is one.
    variables: list[tuple[int, str]]
    bare_calls: list[tuple[int, str]]


def module_of(path: str) -> str:
    """The last name in a file's path or an import: `tax` for `src/tax/index.ts` and `app.tax`."""
    names = re.findall(r"[\w-]+", re.sub(r"\.\w+$", "", path) if "/" in path else path)
    return next((name for name in reversed(names) if name not in _FOLDER_MODULES), "")


def tags_of(matches: Iterable[Match], path: str, aliases: dict[str, str]) -> Tags:
    """`aliases` gains those of this tree, and may hold those of a notebook's earlier cells."""
    alone, found, links = _sorted_out(matches, aliases)
    ignored = {node.end_byte for node in alone["ignore"]}
    definitions = _definitions(found, ignored)
    for start, _, kind, name in definitions:
        if kind != "extension":
            links.append((start, "defines", name.rpartition(".")[2]))
    for node in alone["default"]:
        links.append((node.start_byte, "aliases", f"{_text(node)} {_default_of(path)}"))
    for node in alone["imports"]:
        name = _text(node)
        links += [(node.start_byte, "imports", name), (node.start_byte, "modules", module_of(name))]
    links += [(node.start_byte, "defines", _text(node)) for node in alone["defines"]]
    uses = [
        (node, relation, _text(node))
        for relation in ("calls", "references")
        for node in alone[relation]
        if node.end_byte not in ignored
    ]
    known = {name for _, kind, name in (*links, *uses) if kind in ("defines", "references")}
    known.update(aliases)
    uses += [(n, "references", name) for n in alone["mentions"] if (name := _text(n)) in known]
    for node, relation, name in uses:
        for each in _meant(node, name, aliases) if name in aliases else (name,):
            links.append((node.start_byte, relation, each))
    ignored.update(node.end_byte for node in alone["references"])
    bare = [(n.start_byte, _text(n)) for n in alone["bare calls"] if n.end_byte not in ignored]
    variables = [(node.start_byte, _text(node)) for node in alone["local"]]
    return Tags(definitions, links, alone["preface"], variables, bare)


def _sorted_out(
    matches: Iterable[Match], aliases: dict[str, str]
) -> tuple[dict[str, list[Node]], list[_Found], list[tuple[int, str, str]]]:
    """The nodes that stand alone by their labels, the definitions, and the exported aliases."""
    alone: dict[str, list[Node]] = defaultdict(list)
    found, exported = [], []
    for _, captured in matches:
        names = captured.get("name") or captured.get("module") or []
        for label, nodes in captured.items():
            if "." in label:
                label = _STANDARD.get(label) or _STANDARD.get(label.partition(".")[0], "")
                nodes = nodes if label in _KINDS else names
            if label in _KINDS:
                found.append((nodes[0], label, names[0] if names else None))
            elif label in ("alias", "exported"):
                alias, name = _text(nodes[0]), _text(names[0])
                aliases[alias] = _default_of(name) if "module" in captured else name
                if label == "exported":
                    exported.append((nodes[0].start_byte, "aliases", f"{aliases[alias]} {alias}"))
            else:
                alone[label] += nodes
    return alone, found, exported


def _text(node: Node) -> str:
    return (node.text or b"")[:NAME_LIMIT].strip(b"\"'`<>:").decode(errors="ignore")


def _default_of(module: str) -> str:
    """A name for what a module exports without one."""
    return f"{module_of(f'/{module}')}/"


def _meant(node: Node, name: str, aliases: dict[str, str]) -> list[str]:
    """What an alias stands for. After a dot, it is a member that happens to have its name."""
    if (before := node.prev_sibling) and before.type.endswith("."):
        return [name]
    # A default export is usually imported under its own name, wherever it has come from.
    return [aliases[name], name] if aliases[name].endswith("/") else [aliases[name]]


def _definitions(found: list[_Found], ignored: set[int]) -> list[Definition]:
    """The widest definition for each name node. `ignored` gains the ends of those names."""
    definitions = []
    for node, kind, name in sorted(found, key=lambda it: (it[0].start_byte, -it[0].end_byte)):
        fields = map(node.child_by_field_name, ("name", "key", "property", "left", "type"))
        if not (name := name or next(filter(None, fields), None)) or name.end_byte in ignored:
            continue
        ignored.add(name.end_byte)
        written = (name.text or b"")[:NAME_LIMIT].decode(errors="ignore")
        written = _TYPE_ARGUMENTS.sub("", written).replace("::", ".")
        # Go declares a method beside its type: func (p *Parcel[T]) Split()
        if receiver := node.child_by_field_name("receiver"):
            owner = re.findall(r"\w+", _text(receiver).partition("[")[0])
            written = ".".join([*owner[-1:], written])
        definitions.append(Definition(node.start_byte, node.end_byte, kind, written))
    return definitions
