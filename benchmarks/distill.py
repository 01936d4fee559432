"""How many requests `distill` saves, and how well it agrees, on labelled texts.

    python benchmarks/distill.py sms.tsv
    python benchmarks/distill.py train.csv test.csv --agreement 0.95

The data's own labels stand in for the model. A `.tsv` file has a label and a text on each line, as
the SMS Spam Collection has. A `.csv` file has a header, then a text and a label, as Banking77 has.
A tenth of the texts is held back, to try the result on new items. Each run is in another order.
"""

import argparse
import csv
import json
import os
import random
import statistics
import tempfile
import time
from pathlib import Path

import recurgent
from recurgent.testing import ScriptedProvider

HEADING = "The input, as JSON: "


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        if path.suffix == ".tsv":
            return [line.rstrip("\r\n").split("\t", 1)[::-1] for line in file]
        return [*csv.reader(file)][1:]


def shown(prompt):
    return json.JSONDecoder().raw_decode(prompt.partition(HEADING)[2])[0]["text"]


def judge_on(reply):
    @recurgent.judge(provider=ScriptedProvider({"label": reply}), log=False)
    def label(text: str) -> str:
        """The kind of the text."""

    return label


def as_shown(texts):
    """Each text as a model would see it, which is with its secrets masked."""
    return recurgent.map(judge_on(lambda it: json.dumps(f"[{shown(it.user_prompt)}]")), texts)


def run(texts, keys, labels, agreement, seed):
    order = random.Random(seed).sample(range(len(texts)), len(texts))
    new, given = order[: len(order) // 10], order[len(order) // 10 :]
    judge = judge_on(lambda request: labels[f"[{shown(request.user_prompt)}]"])
    started = time.perf_counter()
    quick = recurgent.distill(judge, [texts[at] for at in given], agreement)
    seconds, requests = time.perf_counter() - started, recurgent.usage(judge).model_calls
    agrees = [labels[keys[at]] == result for at, result in zip(given, quick.results, strict=True)]
    agrees_on_new = [labels[keys[at]] == quick(texts[at]) for at in new]
    return {
        "requests": requests / len(given),
        "agreement": statistics.mean(agrees),
        "stated bound": quick.agreement,
        "requests, new items": (recurgent.usage(judge).model_calls - requests) / len(new),
        "agreement, new items": statistics.mean(agrees_on_new),
    }, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--agreement", type=float, default=0.98)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--random-labels", action="store_true", help="shuffle the labels first")
    options = parser.parse_args()
    texts, kinds = map(
        list, zip(*(r for path in options.files for r in rows_of(path)), strict=True)
    )
    if options.random_labels:
        random.Random(0).shuffle(kinds)
    keys = as_shown(texts)
    labels = dict(zip(keys, kinds, strict=True))
    runs = [run(texts, keys, labels, options.agreement, seed) for seed in range(options.runs)]
    print(f"{len(texts):,} texts, {len({*kinds})} labels; median, lowest and highest of the runs")
    for name in runs[0][0]:
        shares = [figures[name] for figures, _ in runs]
        print(f"{name:22}", *(f"{f(shares):7.1%}" for f in (statistics.median, min, max)))
    print("requests, in order:", *(f"{it:.0%}" for it in sorted(f["requests"] for f, _ in runs)))
    print(f"{'seconds':22} {statistics.median(seconds for _, seconds in runs):7.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["RECURGENT_HOME"]:
        main()
