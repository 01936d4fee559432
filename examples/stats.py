"""Statistics over data held as state. A method used as a value runs with no arguments.
Usage: python examples/stats.py [NUMBER ...]"""

import sys

from recurgent import Agent

stats = Agent.for_("statistics calculator")
stats.data = [float(word) for word in sys.argv[1:]] or [2, 4, 4, 4, 5, 5, 7, 9]

print(f"mean: {stats.mean}")
print(f"median: {stats.median}")

stats.data.append(100)
print(f"mean with an outlier: {stats.mean}")
