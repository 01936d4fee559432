"""Cleans the quantities in a messy CSV with a typed, example-checked method, then again frozen.
Usage: python examples/clean_csv.py [FILE]"""

import csv
import io
import sys
from pathlib import Path

import recurgent
from recurgent import Agent

SAMPLE = """\
item,quantity
Bolts,"1,200 pcs"
Hinges, 35
Washers,x480
Brackets,
Screws,approx. 2 500
Anchors,qty: 64
"""


class Storekeeper(Agent):
    """Cleans up a stock list that was typed by hand."""

    def quantity(self, text: str) -> int:
        """Join all the digits in the text into one number.

        >>> quantity("3,500 pcs")
        3500
        >>> quantity("qty: 1 024")
        1024
        """
        raise NotImplementedError


def clean(rows, **settings):
    keeper = Storekeeper(**settings)
    quantities = recurgent.map(keeper.quantity, [row["quantity"] for row in rows])
    print(f"{len(rows)} rows, {recurgent.usage(keeper).model_calls} model requests")
    return quantities


text = Path(sys.argv[1]).read_text(encoding="utf-8-sig") if sys.argv[1:] else SAMPLE
rows = [row for row in csv.DictReader(io.StringIO(text)) if (row["quantity"] or "").strip()]

clean(rows, max_attempts=8)  # In development: the program is written, checked and stored.
quantities = clean(rows, frozen=True)  # In production: no model and no key.

for row, quantity in zip(rows, quantities, strict=True):
    print(f"{row['item']:<10} {row['quantity']!r:>16} -> {quantity}")
print("total", sum(quantities))
