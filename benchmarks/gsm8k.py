"""Does `auto` beat a single answer, and a vote of as many plain tries, on school arithmetic?

    python benchmarks/gsm8k.py PROBLEMS RESULTS [COUNT [SEED]]

PROBLEMS is a file of GSM8K (Cobbe et al., 2021), from which COUNT are drawn at random, by default
50. An answer is right if its last number is. RESULTS is a file that keeps what is done, so that a
stopped run goes on where it was.
"""

import json
import random
import re
import sys
from collections import Counter
from pathlib import Path

from plain_tries import compare


def number_in(answer):
    numbers = re.findall(r"-?\d+(?:\.\d+)?", (answer or "").replace(",", ""))
    return float(numbers[-1]) if numbers else None


def needed(_problem, answers, left):
    """The fewest further tries that could put the vote beyond doubt, or 0 if it is."""
    votes = Counter(number for number in map(number_in, answers) if number is not None)
    first, second, *_ = [*sorted(votes.values(), reverse=True), 0, 0]
    return max((left - (first - second)) // 2 + 1, 0)


def main(path, results, count=50, seed=0):
    lines = random.Random(int(seed)).sample(Path(path).read_text().splitlines(), int(count))
    wanted = {row["question"]: number_in(row["answer"]) for row in map(json.loads, lines)}
    right, grounds = Counter(), Counter()
    for problem, (found, tries) in compare(dict.fromkeys(wanted), "auto", results, needed).items():
        numbers = [*map(number_in, tries["answers"])]
        # A tie goes to the earliest, which is the single answer if it takes part.
        votes = Counter(number for number in numbers if number is not None).most_common(1)
        right["single"] += numbers[0] == wanted[problem]
        right["vote"] += bool(votes) and votes[0][0] == wanted[problem]
        right["auto"] += (is_right := number_in(found["answer"]) == wanted[problem])
        grounds[found.get("rests_on"), "right" if is_right else "wrong"] += 1
    print(f"Right of {len(wanted)}: {dict(right)}\nWhat auto's answers rest on: {dict(grounds)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
