"""Seeded values: those that fit a JSON Schema, and those that no careful caller would send."""

import copy
import functools

# Every path among them stays within the test's own folder, and none is an address.
ODD_TEXTS = [
    *("", " ", "\n", "\r\n", "\0", "a\0b", "\ud800", "a\udfffb", "\ufeff", "\u2028", "\x1b[2J"),
    *(".", "..", "../up", "~", "~nobody-at-all", "a/b", "a\\b", "a.md", "*", "%", "_", "?", "#"),
    *('"', "'", "`", "(", ")", "[", "]", "[[", "{", "{{", "{{a}}", "{0}", "%s", "\\", "\\1", "$"),
    *("---", "---\na: [\n---", "- ", "## ", "a: b", "NOT", "a OR", "AND", "NEAR(", "tag:", "-a"),
    *("0", "-1", "1e999", "nan", "9" * 5000, "²", "٣", "İ", "ß", "ǆ", "😀", "e\u0301", "\u202e"),
    *("null", "{}", "[]", "0001-01-01", "9999-12-31T23:59:59-23:00", "99999999999 days ago"),
    *("x" * 300, "é" * 190, "😀" * 90, "a " * 3000, "(" * 3000, "[" * 3000, "a/" * 900 + "a"),
]
ODD_NUMBERS = [
    *(0, -1, 2**31, 2**63 - 1, 2**63, -(2**63) - 1, 10**30, 10**400),
    *(0.5, -0.0, 5e-324, 1e-300, 1e308, -1e308, float("inf"), float("nan")),
]


def nested(depth, wrap):
    return functools.reduce(lambda inner, _: wrap(inner), range(depth), 1)


def odd_value(chance, like=None):
    """Mostly of the type of `like`, since that gets past the first check."""
    if isinstance(like, str) and chance.random() < 0.8:
        return chance.choice([chance.choice(ODD_TEXTS), damaged_text(like, chance)])
    if type(like) in (int, float) and chance.random() < 0.8:
        return chance.choice(ODD_NUMBERS)
    if isinstance(like, list) and chance.random() < 0.3:
        return like * chance.choice([2, 30])
    if isinstance(like, dict) and chance.random() < 0.6:
        return like | {chance.choice(ODD_TEXTS): odd_value(chance)}
    depth = chance.choice([2, 60, 150, 300, 900])
    deep = [nested(depth, lambda inner: [inner]), nested(depth, lambda inner: {"a": inner})]
    plain = [None, True, [], {}, [None], chance.choice(ODD_TEXTS), chance.choice(ODD_NUMBERS)]
    return chance.choice([*plain, *deep])


def damaged_text(text, chance):
    start, end = sorted(chance.randint(0, len(text)) for _ in range(2))
    middle = chance.choice([chance.choice(ODD_TEXTS), text[start:end] * 2, ""])
    damaged = text[:start] + middle + text[chance.choice([start, end]) :]
    # As a path, it must not lead out of the test's folder.
    return damaged.strip().lstrip("/\\").replace("..", ".") if "/" in damaged else damaged


def spoiled(value, chance):
    """A copy with one part, at any depth, dropped or made odd."""
    if not (value and isinstance(value, dict | list)):
        return odd_value(chance, value)
    changed = copy.copy(value)
    place = chance.choice([*value] if isinstance(value, dict) else range(len(value)))
    if (roll := chance.random()) < 0.08:
        del changed[place]
    elif roll < 0.25:
        changed[place] = odd_value(chance, value[place])
    else:
        changed[place] = spoiled(value[place], chance)
    return changed


class Sampler:
    """Makes values that fit a schema. `words(name)` offers texts for the field of that name."""

    def __init__(self, chance, words):
        self._chance, self._words = chance, words

    def __call__(self, schema, name="", root=None, depth=0):
        chance, root = self._chance, root or schema

        def part(inner, inner_name=name):
            return self(inner if isinstance(inner, dict) else {}, inner_name, root, depth + 1)

        if "$ref" in schema:
            return part(root["$defs"][schema["$ref"].rpartition("/")[2]])
        if options := schema.get("anyOf") or schema.get("oneOf"):
            return part(chance.choice(options))
        if "const" in schema or "enum" in schema:
            return chance.choice(schema.get("enum") or [schema["const"]])
        match schema.get("type") or chance.choice(["string", "integer", "number", "boolean"]):
            case "object" if "properties" in schema:
                required = schema.get("required", ())
                return {
                    key: part(inner, key)
                    for key, inner in schema["properties"].items()
                    if key in required or chance.random() < 0.3
                }
            case "object":
                [inner, *_] = [*schema.get("patternProperties", {}).values(), None]
                inner = inner or schema.get("additionalProperties")
                keys = chance.choices(self._words("key"), k=self._size(schema, "Properties", depth))
                return {key: part(inner) for key in keys}
            case "array" if "prefixItems" in schema:
                return [*map(part, schema["prefixItems"])]
            case "array":
                return [
                    part(schema.get("items")) for _ in range(self._size(schema, "Items", depth))
                ]
            case "string":
                return chance.choice(self._words(name))[: schema.get("maxLength")]
            case "integer":
                low = int(schema.get("minimum", 0))
                high = int(schema.get("maximum", 2**70))
                return min(high, chance.choice([low, low + 1, low + 2, low + 3, high]))
            case "number":
                low, high = schema.get("minimum", -1e308), schema.get("maximum", 1e308)
                usual = [chance.random() for _ in range(4)]
                return max(low, min(high, chance.choice([low, high, 0, 5e-324, *usual])))
            case "boolean":
                return chance.random() < 0.5
        return None

    def _size(self, schema, what, depth):
        size = schema.get(f"min{what}", 0) + (self._chance.randrange(4) if depth < 8 else 0)
        return min(size, schema.get(f"max{what}", size))
