"""The definitions in a syntax tree, and the names that it uses, with its aliases resolved."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node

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
    start: int
    end: int
    kind: str
    name: str


class Tags(NamedTuple):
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


def tags_of(
    source: bytes,
    matches: Iterable[tuple[int, dict[str, list[Node]]]],
    path: str,
    aliases: dict[str, str],
) -> Tags:
    """`aliases` gains this source's, and may hold those of a notebook's earlier cells."""

    def text(node: Node) -> str:
        start, end = node.byte_range
        return source[start:end][:NAME_LIMIT].strip(b"\"'`<>:").decode(errors="ignore")

    alone: dict[str, list[Node]] = defaultdict(list)
    found: list[tuple[Node, str, Node | None]] = []
    links = []
    for _, captured in matches:
        [name] = captured.get("name") or captured.get("module") or [None]  # type: ignore[list-item]
        for label, nodes in captured.items():
            if "." in label:
                label = _STANDARD.get(label) or _STANDARD.get(label.partition(".")[0], "")
                nodes = nodes if label in _KINDS else [name]
            if label in _KINDS:
                found.append((nodes[0], label, name))
            elif label in ("alias", "exported"):
                is_default = "module" in captured
                original = f"{module_of('/' + text(name))}/" if is_default else text(name)
                aliases[text(nodes[0])] = original
                if label == "exported":
                    links.append((name.start_byte, "aliases", f"{original} {text(nodes[0])}"))
            else:
                alone[label] += nodes
    ignored = {node.end_byte for node in alone["ignore"]}
    definitions = _definitions(source, found, ignored)
    for node in alone["default"]:
        links.append((node.start_byte, "aliases", f"{text(node)} {module_of('/' + path)}/"))
    for node in alone["imports"]:
        links.append((node.start_byte, "modules", module_of(text(node))))
    for relation in ("defines", "imports", "calls", "references"):
        links += (
            (node.start_byte, relation, text(node))
            for node in alone[relation]
            if node.end_byte not in ignored or relation == "imports"
        )
    links += (
        (d.start, "defines", d.name.rpartition(".")[2])
        for d in definitions
        if d.kind != "extension"
    )
    known = {*aliases, *(name for _, kind, name in links if kind in ("defines", "references"))}
    links += ((n.start_byte, "references", text(n)) for n in alone["mentions"] if text(n) in known)
    ignored.update(node.end_byte for node in alone["references"])
    bare = [(n.start_byte, text(n)) for n in alone["bare calls"] if n.end_byte not in ignored]
    for at, (offset, relation, used) in enumerate(links[:] if aliases else ()):
        # After a dot, it is a member of something else that happens to have the alias's name.
        if (
            used in aliases
            and relation in ("calls", "references")
            and source[offset - 1] != ord(".")
        ):
            links[at] = offset, relation, aliases[used]
            if aliases[used].endswith("/"):  # It is usually named as the module names it.
                links.append((offset, relation, used))
    variables = [(node.start_byte, text(node)) for node in alone["local"]]
    return Tags(definitions, links, alone["preface"], variables, bare)


def _definitions(
    source: bytes, found: list[tuple[Node, str, Node | None]], ignored: set[int]
) -> list[Definition]:
    """Of several with one name node, the widest. `ignored` gains the ends of their names."""
    definitions = []
    for node, kind, name in sorted(found, key=lambda it: (it[0].start_byte, -it[0].end_byte)):
        fields = map(node.child_by_field_name, ("name", "key", "property", "left", "type"))
        if not (name := name or next(filter(None, fields), None)) or name.end_byte in ignored:
            continue
        ignored.add(name.end_byte)
        written = source[name.start_byte : name.end_byte][:NAME_LIMIT].decode(errors="ignore")
        written = _TYPE_ARGUMENTS.sub("", written).replace("::", ".")
        # Go declares a method beside its type: func (p *Parcel[T]) Split()
        if receiver := node.child_by_field_name("receiver"):
            owner = source[receiver.start_byte : receiver.end_byte].decode(errors="ignore")
            written = ".".join([*re.findall(r"\w+", owner.partition("[")[0])[-1:], written])
        definitions.append(Definition(node.start_byte, node.end_byte, kind, written))
    return definitions
