"""Cleans the amounts in a messy CSV with a typed, example-checked method, then again frozen.

python examples/clean_csv.py [FILE]
"""

import csv
import io
import sys
from decimal import Decimal
from pathlib import Path

import recurgent
from recurgent import Agent

SAMPLE = """\
item,amount
Rent,"$1,200.00"
Coffee, 3.5
Internet,$45
Stamps,
Refund,-$19.99
Desk,"2,310.75 USD"
"""


class Bookkeeper(Agent):
    """Cleans up a ledger that was typed by hand."""

    def amount(self, text: str) -> Decimal | None:
        """Keep only the digits, the point and the minus sign. None if nothing is left.

        >>> amount("$1,250.50")
        Decimal('1250.50')
        >>> amount(" -7 USD")
        Decimal('-7')
        >>> amount("n/a") is None
        True
        """
        raise NotImplementedError


def clean(rows, **settings):
    bookkeeper = Bookkeeper(**settings)
    amounts = recurgent.map(bookkeeper.amount, [row["amount"] for row in rows])
    print(f"{len(rows)} rows, {recurgent.usage(bookkeeper).model_calls} model requests")
    return amounts


text = Path(sys.argv[1]).read_text(encoding="utf-8-sig") if sys.argv[1:] else SAMPLE
rows = list(csv.DictReader(io.StringIO(text)))

clean(rows, max_attempts=8)  # In development: the program is written, checked and stored.
amounts = clean(rows, frozen=True)  # In production: no model and no key.

for row, amount in zip(rows, amounts, strict=True):
    print(f"{row['item']:<10} {row['amount']!r:>16} -> {amount}")
print("total", sum(filter(None, amounts)))
