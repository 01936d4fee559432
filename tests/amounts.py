"""Amounts of money as people write them, and scripted programs that read them more or less well."""

import random
import re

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


# SmolLM3-3B wrote these for the function of the README and the tutorial: first the stored program,
# and then an audit's four rivals. The tests replay them.
RECORDED = [
    """from decimal import Decimal
    return Decimal(text.replace('$', '').replace(',', '').replace('USD', '').replace('-', ''))""",
    """return float(text.replace("$", "").replace(",", "").replace("USD", ""))""",
    """if text.endswith("$"):
        text = text[:-1]
    elif text.startswith("USD "):
        text = text[5:]
    elif text.startswith("-$"):
        text = text[2:]
    return float(text.replace(",", ""))""",
    r"""import re
    return float(re.sub(r'[\$]', '', re.sub(r'[^\d\.]', '', text)))""",
    """return float(text.replace('$', '').replace(',', '').strip().replace('-', ''))""",
]


def version_for(request):
    """An audit needs programs that differ, and a request says which of them it is for."""
    number = re.search(r"This is version (\d)", str(request.body))
    index = int(number[1]) - 1 if number else 0
    if "without the currency" in request.prompt:
        index = 1 if "-40.0" in request.prompt else index  # This is the repair for that example.
        return f"def amount(self, text):\n    {RECORDED[index]}"
    return [NAIVE, SIGNED, RIGHT][index].replace("clean", "amount")
