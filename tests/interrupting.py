"""Ctrl-C at a chosen point: where Python looks for signals, on entering a function or leaving C."""

import itertools
import sys


def points_in(work):
    passed = []
    _watching(work, lambda frame: passed.append(None))
    return len(passed)


def interrupted(work, point):
    """Says where `work` was stopped, or None if it ended before that point."""
    numbers, places = itertools.count(), [None]

    def strike(frame):
        if next(numbers) == point:
            places.append(f"{frame.f_code.co_filename}:{frame.f_lineno}")
            raise KeyboardInterrupt

    try:
        _watching(work, strike)
    except (KeyboardInterrupt, RuntimeError) as error:
        # Cut short, `Thread.start` may raise "release unlocked lock" in its place.
        if KeyboardInterrupt not in (type(error), type(error.__context__)):
            raise
    return places[-1]


def _watching(work, at_point):
    def watch(frame, event, _):
        if event in ("call", "c_return") and frame.f_code.co_filename != __file__:
            at_point(frame)

    sys.setprofile(watch)
    try:
        work()
    finally:
        sys.setprofile(None)
