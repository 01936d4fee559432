"""Loads a CSV file into the agent's state once, then asks about one numeric column.
Usage: python examples/csv_explorer.py FILE COLUMN"""

import sys
from pathlib import Path

from recurgent import Agent

if len(sys.argv) != 3:
    sys.exit(__doc__)
path, column = str(Path(sys.argv[1]).resolve()), sys.argv[2]

table = Agent.for_("CSV explorer that keeps its rows as dicts", read=[path])
table.rows = []
table.load(path)

print("rows:", len(table.rows))
print("columns:", table.column_names())
print("average:", table.average(column))
print("highest:", table.row_with_highest(column))
