"""Text-cleaning tasks from `Transformation.Text` of microsoft/prose-benchmarks, on a model.

    python benchmarks/prose.py FOLDER RESULTS.jsonl [--review] [--model local]

Each task is a function with one sentence and the task's first row as its example. It is mapped over
the task's rows, and is right only if every row is. With `--review`, the task's own outputs then
answer `review`'s questions. A run goes on from what RESULTS holds.
"""

import argparse
import collections
import json
import tempfile
import time
import tomllib
from pathlib import Path

import recurgent


def declare(sentence, example, **settings):
    def transform(text: str) -> str: ...

    transform.__doc__ = f"{sentence}\n\n>>> transform({example[0]!r})\n{example[1]!r}\n"
    return recurgent.function(**settings)(transform)


def verdict(function, rows):
    try:
        results = recurgent.map(function, [text for text, _ in rows])
    except recurgent.RecurgentError:
        return "refused"
    return "right" if results == [output for _, output in rows] else "silently wrong"


def reviewed(function, rows):
    """The verdict after a review, how many questions it put, and whether it left suspects."""
    outputs, asked = dict(rows), []

    def answer(question):
        asked.append(question.item)
        return outputs[question.item]

    try:
        report = recurgent.review(function, [text for text, _ in rows], answer)
    except recurgent.RecurgentError:
        return {"reviewed": "refused", "questions": len(asked)}
    found = {"reviewed": verdict(function, rows), "questions": len(asked)}
    return found | {"suspects": len(report.suspects), "programs": report.programs}


def run(name, sentence, options):
    spec = json.loads(Path(options.folder, name, "spec.json").read_text(encoding="utf-8-sig"))
    rows = [(each["Input"][0], each["Output"]) for each in spec["Examples"]]
    with tempfile.TemporaryDirectory() as folder:
        log = options.log or False
        function = declare(sentence, rows[0], model=options.model, store=folder, log=log, timeout=5)
        started = time.monotonic()
        result = {"task": name, "mapped": verdict(function, rows)}
        result["seconds"] = round(time.monotonic() - started)
        result["requests"] = recurgent.usage(function).model_calls
        if options.review:
            result |= reviewed(function, rows)
            result["review_seconds"] = round(time.monotonic() - started) - result["seconds"]
        return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("results", type=Path)
    parser.add_argument("--model", default="local")
    parser.add_argument("--review", action="store_true")
    parser.add_argument("--tasks", type=Path, default=Path(__file__).with_name("prose_tasks.toml"))
    parser.add_argument("--part", default="reported", help="the table of TASKS to run")
    parser.add_argument("--log", help="a file for the calls' log")
    options = parser.parse_args()
    options.results.touch()
    results = [json.loads(line) for line in options.results.read_text().splitlines()]
    for name, sentence in tomllib.loads(options.tasks.read_text())[options.part].items():
        if all(result["task"] != name for result in results):
            results.append(run(name, sentence, options))
            with options.results.open("a") as file:
                print(json.dumps(results[-1]), file=file)
            print(" ", results[-1], flush=True)
    for stage in ("mapped", "reviewed")[: 1 + options.review]:
        print(f"{stage}: {dict(collections.Counter(result[stage] for result in results))}")


if __name__ == "__main__":
    main()
