"""Builds the wire trees of collections, and takes them apart. A wrong one raises ValueError."""

from __future__ import annotations

from ..sandbox.shared.wire import Tree, tagged

_UNHASHABLE = ("set", "dict", "ordereddict", "counter", "defaultdict", "deque", "bytearray")


def marked(tree: dict[str, Tree]) -> Tree:
    """The mark tells the host's codec that the record's class has built it already."""
    is_record = tree.get("$") == "record" and "v" in tree
    return {"$": "record", "v": tree["v"], "mark": -1} if is_record else tree


def tag_of(tree: Tree) -> str | None:
    """A tree's tag, which is "list" or "dict" for those, and None for an atom."""
    if isinstance(tree, dict):
        return str(tree.get("$", "dict"))
    return "list" if isinstance(tree, list) else None


def _require_hashable(tree: Tree) -> None:
    if (tag := tag_of(tree)) in ("list", "namespace", *_UNHASHABLE):
        raise ValueError(f"a {tag} cannot be a key, or a member of a set")
    for item in tree["v"] if tag == "tuple" else ():
        _require_hashable(item)


def items_of(tree: Tree) -> list[Tree]:
    if tag_of(tree) not in ("list", "tuple", "set", "frozenset"):
        raise ValueError("a list, a tuple or a set belongs between these brackets")
    return [*(tree if isinstance(tree, list) else tree["v"])]


def pairs_of(tree: Tree) -> list[list[Tree]]:
    if tag_of(tree) == "dict":
        return [*tree["v"]] if "$" in tree else [[*pair] for pair in tree.items()]
    pairs = [*map(items_of, items_of(tree))]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError("a dict, or pairs of a key and a value, belong between these brackets")
    return pairs


def as_set(tag: str, items: list[Tree]) -> Tree:
    for item in items:
        _require_hashable(item)
    return tagged(tag, sorted(items) if {*map(type, items)} in ({str}, {int}) else items)


def as_dict(pairs: list[list[Tree]]) -> Tree:
    if all(type(key) is str and key != "$" for key, _ in pairs):
        return {key: item for key, item in pairs}  # noqa: C416
    for key, _ in pairs:
        _require_hashable(key)
    return tagged("dict", pairs)
