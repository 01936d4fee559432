"""The reasoning tools against published answers, with no model.

    python benchmarks/engines.py FOLIO.jsonl CLADDER.jsonl

FOLIO (Han et al., 2022) is read from its formulas, and CLadder (Jin et al., 2023) from its models.
"""

import json
import os
import re
import sys
import time
from pathlib import Path

from recurgent import tools

VERDICTS = {"True": "proved", "False": "refuted", "Uncertain": "undetermined"}


def folio(item):
    reply = tools.call(
        "prove", {"premises": item["premises-FOL"], "conclusion": item["conclusion-FOL"]}
    )
    return reply["verdict"] == VERDICTS[item["label"]]


def cladder(item):
    model = {}
    for term, table in item["params"].items():
        name, *parents = re.findall(r"\w+", term)[1:]
        model[name] = {"parents": parents, "p": table}
    graph = tools.call("build-causal-graph", {"description": "CLadder", "model": model})["graph"]

    def expected(value):
        setting = {"variable_id": "X", "intervention_type": "set", "value": value}
        reply = tools.call("simulate-intervention", {"graph_id": graph["id"], **setting})
        return reply["intervention"]["expectations"]["Y"]

    return abs(expected(1) - expected(0) - item["groundtruth"]["ATE(Y | X)"]) <= 1e-6


if __name__ == "__main__":
    os.environ |= {"STORAGE_TYPE": "memory", "RECURGENT_FROZEN": "1"}
    for is_right, path in zip((folio, cladder), sys.argv[1:], strict=True):
        items = [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]
        started = time.monotonic()
        wrong = [number for number, item in enumerate(items, 1) if not is_right(item)]
        right, seconds = len(items) - len(wrong), time.monotonic() - started
        print(f"{is_right.__name__}: {right} of {len(items)} in {seconds:.1f} s; wrong: {wrong}")
