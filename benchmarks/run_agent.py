"""Whether `run-agent` completes ordinary tasks with its defaults.

    python benchmarks/run_agent.py [--model local] [--practice] [TASK_NAME ...]

Each task runs in a new home, with a few notes and with `--read data`. It passes if the run
completes, and the answer has the expected words and none of the wrong ones. A
task that says to write something down is judged by the note that the run created.

Prompts may be revised on the `--practice` tasks, and never on the others.
"""

import argparse
import contextlib
import os
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from recurgent import Agent, tools
from recurgent.testing import ScriptedProvider
from recurgent.tools import context


class Task(NamedTuple):
    text: str
    expected: list[str]
    wrong: tuple[str, ...] = ()
    in_note: bool = False


PRACTICE_FILES = {
    "orders.csv": "order,customer,days_since_delivery,amount\n"
    "A17,Harbour Cafe,12,80.50\nA18,Mill Bakery,45,120.00\nA19,North Deli,3,42.25\n",
    "contacts.txt": "Front desk: 555-0134\nWarehouse: 555-0178\nAccounts: 555-0199\n",
    "stock.json": '{"flour": 140, "sugar": 35, "yeast": 8}',
}
PRACTICE_NOTES = {
    "Refund policy": "An order is refunded only within 30 days of its delivery.",
    "Oven service": "The oven was last serviced on 14 October, by Brightflame.",
}
PRACTICE = {
    "product": Task("What is 48271 * 9973?", [str(48271 * 9973)]),
    "days": Task("How many days are there from 1987-03-14 to 2024-11-02?", ["13748"]),
    "programs": Task("Which method has a stored program? Give its name.", ["water_ferns"]),
    "phone": Task("What is the warehouse's phone number?", ["555-0178"]),
    "total": Task("What is the total amount of the orders?", ["242.75"]),
    "oven": Task("According to my notes, who serviced the oven?", ["Brightflame"]),
    "jot": Task("Write a note that the flour arrives on Tuesday.", ["Tuesday"], in_note=True),
    "stock": Task("Work out the sum of all stock, and save it in a note.", ["183"], in_note=True),
    "refund": Task(
        "Apply the refund policy note to the orders in data, and write down which order is too "
        "late for a refund.",
        ["A18"],
        in_note=True,
    ),
}

FILES = {
    "loans.csv": "book,borrower,days_out\n"
    "Tidal Atlas,M-204,9\nSalt Roads,M-117,26\nWinter Bees,M-310,14\nGlass Harbour,M-204,5\n",
    "readings.csv": "day,kwh\n"
    + "".join(f"{day},{(day * 37) % 23 + 11}\n" for day in range(1, 201)),
    "opening.md": "# Opening hours\n\nMonday to Friday: 9:00 to 19:00\nSaturday: 10:00 to 13:30\n",
    "rooms.json": '[{"room": "Alder", "seats": 12}, {"room": "Birch", "seats": 46}, '
    '{"room": "Cedar", "seats": 30}]',
}
NOTES = {
    "Loan rules": "A book may be out for 21 days. After that it is overdue.",
    "Boiler": "The boiler's service contract has the number KX-5521.",
    "Room hire": "A room costs 3 euros a seat for an evening.",
}
TASKS = {
    "interest": Task(
        "What do 2500 euros grow to in 7 years at 3.2% a year, compounded yearly? Round to cents.",
        [f"{2500 * 1.032**7:.2f}"],
    ),
    "weekday": Task("Which day of the week was 9 November 1989?", ["Thursday"]),
    "closing": Task("When do we close on Saturdays?", ["13:30|1:30"]),
    "largest": Task("Which of our rooms has the most seats?", ["Birch"]),
    "energy": Task(
        "How many kWh do the readings add up to?",
        [str(sum((day * 37) % 23 + 11 for day in range(1, 201)))],
    ),
    "borrower": Task("Which books does the borrower M-204 have?", ["Tidal Atlas", "Glass Harbour"]),
    "contract": Task("Look in the notes for the number of the boiler's contract.", ["KX-5521"]),
    "remind": Task("Note down that the fire drill is on 3 March.", ["March"], in_note=True),
    "hire": Task(
        "Going by the note on room hire, what does the room Cedar cost for an evening?", ["90"]
    ),
    "overdue": Task(
        "Check the loans against the note on loan rules, and write down which book is overdue.",
        ["Salt Roads"],
        ("Tidal Atlas", "Winter Bees", "Glass Harbour"),
        in_note=True,
    ),
}


def furnish(home, files, notes):
    os.environ |= {"RECURGENT_HOME": str(home), "RECURGENT_NOTES": str(home / "notes")}
    (home / "data").mkdir()
    for name, text in files.items():
        (home / "data" / name).write_text(text)
    for title, content in notes.items():
        tools.call("write_note", {"title": title, "content": content})
    # One scripted call puts something in the store and the log that no model can guess.
    program = "def water_ferns(self):\n    return 4127"
    Agent("gardener", provider=ScriptedProvider(program)).water_ferns()


def attempt(name, task, files, notes):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        furnish(home := Path(folder), files, notes)
        with context.within(context.Context({"read": ["data"]})):
            report = tools.call("run-agent", {"task": task.text})
        written = "".join((home / "notes" / file).read_text() for file in report["notes"])
    calls = [call for step in report["trace"]["iterations"] for call in step["tool_calls"]]
    answer = written if task.in_note else report["final_answer"].replace(",", "")
    passed = (
        report["status"] == "completed"
        and all(re.search(rf"(?<!\d)({words})(?!\d)", answer) for words in task.expected)
        and not any(words in answer for words in task.wrong)
    )
    print(f"{name}: {'pass' if passed else 'FAIL'}, {report['trace']['duration']:.0f} s")
    for call in calls:
        print(f"  {call['name']} {call['input']} -> {str(call['output'] or call['error'])[:200]}")
    print(f"  {report['status']}: {report['final_answer'] or report['error']}", flush=True)
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="local")
    parser.add_argument("--practice", action="store_true")
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    os.environ |= {"RECURGENT_MODEL": arguments.model, "RECURGENT_EMBEDDINGS": "off"}
    tasks, *world = (
        (PRACTICE, PRACTICE_FILES, PRACTICE_NOTES) if arguments.practice else (TASKS, FILES, NOTES)
    )
    names = arguments.names or [*tasks]
    print(f"{sum(attempt(name, tasks[name], *world) for name in names)} of {len(names)} passed")


if __name__ == "__main__":
    main()
