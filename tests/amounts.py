"""Amounts of money as people write them, and scripted programs that read them more or less well."""

import random

PLAIN = "def clean(self, text): return float(text)"
NAIVE = "def clean(self, text): return float(text.strip('()').replace(',', ''))"
SIGNED = "def clean(self, text): return float(text.replace('(', '-').strip(')').replace(',', ''))"
EUROPEAN = """def clean(self, text):
    text = text.strip('()')
    return float(text.replace('.', '').replace(',', '.') if ',' in text else text)"""
RIGHT = """def clean(self, text):
    text = text.replace('(', '-').strip(')')
    return float(text.replace('.', '').replace(',', '.') if ',' in text else text)"""


def amounts(count, seed=0, odd=0.1):
    """The first is plain. Half of the `odd` share is in brackets, and half has a decimal comma."""
    rng, found = random.Random(seed), ["12.50"]
    while len(found) < count:
        plain, kind = f"{rng.randint(1, 99_999) / 100:.2f}", rng.random()
        european = f"{rng.randint(1, 9)}.{rng.randint(100, 999)},{rng.randint(10, 99)}"
        found.append(f"({plain})" if kind < odd / 2 else european if kind < odd else plain)
    return found


def value_of(text):
    if text.startswith("("):
        return -float(text[1:-1])
    return float(text.replace(".", "").replace(",", ".") if "," in text else text)


def odd_places(texts):
    return [at for at, text in enumerate(texts) if "(" in text or "," in text]
