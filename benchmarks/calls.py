"""How often the embedded model writes an undeclared method correctly.

Each method is written for its first call, and then judged frozen, on a state and arguments
that the model never saw. The cases and their answers are model-written.

    python benchmarks/calls.py [MODEL]
"""

import copy
import math
import sys
import tempfile
import time

from recurgent import Agent, RecurgentError


def cart(*rows):
    return {"items": [dict(zip(("name", "price", "quantity"), row, strict=True)) for row in rows]}


STATES = {
    "calculator": ({"memory": 5}, {"memory": 12}),
    "statistics": ({"data": [2, 4, 4, 4, 5, 5, 7, 9]}, {"data": [10, 1, 3, 3, 8]}),
    "text tools": ({}, {}),
    "shopping cart": (cart(("tea", 4, 2), ("jam", 3, 1)), cart(("oil", 2, 5), ("rye", 7, 3))),
    "bank account": ({"balance": 100}, {"balance": 40}),
}  # fmt: skip

# role, method, (args, answer) as shown, (args, answer) unseen, and the state key that holds the
# answer if the result does not
TEXTBOOK = [
    ("calculator", "add", ([3], 8), ([10], 22), "memory"),
    ("calculator", "subtract", ([2], 3), ([20], -8), "memory"),
    ("calculator", "multiply", ([4], 20), ([3], 36), "memory"),
    ("calculator", "divide", ([2], 2.5), ([8], 1.5), "memory"),
    ("calculator", "sqrt", ([144], 12), ([6.25], 2.5), None),
    ("calculator", "factorial", ([5], 120), ([7], 5040), None),
    ("calculator", "gcd", ([12, 18], 6), ([35, 49], 7), None),
    ("calculator", "is_prime", ([13], True), ([49], False), None),
    ("statistics", "mean", ([], 5), ([], 5), None),
    ("statistics", "median", ([], 4.5), ([], 3), None),
    ("statistics", "maximum", ([], 9), ([], 10), None),
    ("statistics", "mode", ([], 4), ([], 3), None),
    ("statistics", "count_above", ([4], 4), ([3], 2), None),
    ("text tools", "reverse", (["stone"], "enots"), (["ab c"], "c ba"), None),
    ("text tools", "count_words", (["one two three"], 3), (["a b c d e"], 5), None),
    ("text tools", "count_vowels", (["banana"], 3), (["queue up"], 5), None),
    ("text tools", "is_palindrome", (["level"], True), (["lever"], False), None),
    ("text tools", "longest_word", (["a fine morning"], "morning"),
        (["seven is odd"], "seven"), None),
    ("shopping cart", "total_price", ([], 11), ([], 31), None),
    ("shopping cart", "item_names", ([], ["tea", "jam"]), ([], ["oil", "rye"]), None),
    ("shopping cart", "total_quantity", ([], 3), ([], 8), None),
    ("bank account", "deposit", ([50], 150), ([5], 45), "balance"),
    ("bank account", "withdraw", ([30], 70), ([15], 25), "balance"),
    ("bank account", "can_afford", ([80], True), ([41], False), None),
]  # fmt: skip
HARDER = [
    ("calculator", "to_roman", ([14], "XIV"), ([1994], "MCMXCIV"), None),
    ("calculator", "prime_factors", ([12], [2, 2, 3]), ([350], [2, 5, 5, 7]), None),
    ("calculator", "solve_quadratic", ([1, -3, 2], {1, 2}), ([2, 2, -12], {2, -3}), None),
    ("statistics", "population_standard_deviation", ([], 2), ([], math.sqrt(11.6)), None),
    ("statistics", "moving_average", ([7], [31 / 7, 38 / 7]), ([4], [4.25, 3.75]), None),
    ("text tools", "slugify", (["Hello, World!"], "hello-world"),
        (["Tea & Jam: 2 Go"], "tea-jam-2-go"), None),
    ("text tools", "camel_to_snake", (["userName"], "user_name"),
        (["maxRetryCount"], "max_retry_count"), None),
    ("text tools", "caesar_cipher", (["abc", 2], "cde"), (["Zoo y", 3], "Crr b"), None),
    ("shopping cart", "total_after_percent_discount", ([10], 9.9), ([50], 15.5), None),
    ("shopping cart", "name_of_cheapest_item", ([], "jam"), ([], "oil"), None),
    ("bank account", "balance_after_compound_interest", ([0.1, 2], 121), ([0.5, 3], 135), None),
    ("bank account", "months_to_save", ([200, 25], 4), ([100, 25], 3), None),
]  # fmt: skip


def agrees(got, answer):
    if isinstance(answer, set):
        return isinstance(got, list | tuple | set) and set(got) == answer
    if isinstance(answer, list):
        return isinstance(got, list) and len(got) == len(answer) and all(map(agrees, got, answer))
    if isinstance(answer, bool | str):
        return got == answer
    return isinstance(got, int | float) and math.isclose(got, answer)


def is_right(role, method, state, trial, key, **settings):
    args, answer = trial
    agent = Agent.for_(role, log=False, **settings).remember(**copy.deepcopy(state))
    try:
        result = getattr(agent, method)(*args)
    except RecurgentError:
        return False
    return agrees(agent.runtime_context[key] if key else result, answer)


def main(model="local"):
    for title, cases in (("textbook", TEXTBOOK), ("harder", HARDER)):
        on_shown = on_both = 0
        for role, method, shown, unseen, key in cases:
            started = time.monotonic()
            with tempfile.TemporaryDirectory() as store:
                settings = {"model": model, "store": store}
                first = is_right(role, method, STATES[role][0], shown, key, **settings)
                second = is_right(
                    role, method, STATES[role][1], unseen, key, frozen=True, **settings
                )
            on_shown, on_both = on_shown + first, on_both + (first and second)
            seconds = time.monotonic() - started
            print(f"  {role}.{method}: shown {first}, unseen {second}, {seconds:.0f} s", flush=True)
        print(f"{title}: {on_shown} of {len(cases)} right as shown, {on_both} also on unseen input")


if __name__ == "__main__":
    main(*sys.argv[1:])
