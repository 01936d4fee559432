"""A frame of a million rows to a program and back, beside a pickle copy. Replies are scripted.

python benchmarks/frames.py
"""

import os
import pickle
import tempfile

import numpy as np
import pandas as pd
from speed import agent, race, report

ROWS = 1_000_000
PROGRAMS = {
    "a new frame": "def step(self, df):\n    return df.assign(flag=1)",
    "changed in place": "def step(self, df):\n    df['flag'] = 1\n    return df",
}


def mixed_frame():
    chance = np.random.default_rng(0)
    numbers = chance.integers(0, 10**6, ROWS)
    return pd.DataFrame(
        {
            "id": np.arange(ROWS),
            "amount": chance.normal(size=ROWS),
            "count": pd.Series(numbers, dtype="Int64").mask(numbers % 10 == 0),
            "paid": numbers % 2 == 0,
            "name": [f"customer {number}" for number in numbers],
            "region": pd.Categorical.from_codes(numbers % 4, ["north", "east", "south", "west"]),
            "at": pd.to_datetime(numbers, unit="s", utc=True),
        }
    )


def there_and_back(subject, code, frame):
    stepper = agent(code, f"frames, {subject}")
    pd.testing.assert_frame_equal(stepper.step(frame), frame.assign(flag=1))
    t = race(
        1,
        rounds=7,
        ours=lambda _: stepper.step(frame),
        pickled=lambda _: pickle.loads(pickle.dumps(frame)),
    )
    figures = f"{t.ours * 1e3:.0f} ms, a pickle copy {t.pickled * 1e3:.0f} ms"
    ratio = t.ours / t.pickled
    report(f"1,000,000 rows, {subject}", figures, ratio, "<= 10x", ratio <= 10)


def frames():
    frame = mixed_frame()
    for subject, code in PROGRAMS.items():
        there_and_back(subject, code, frame)
    there_and_back("text as objects", PROGRAMS["a new frame"], frame.astype({"name": object}))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["RECURGENT_HOME"]:
        frames()
