"""A repair sees the value that broke the program, and with `samples=0` no prompt has any value."""

import dataclasses
import gzip
import json
from pathlib import Path

import pandas as pd
import pytest

import recurgent
from fake_services import send, serving
from recurgent import Agent, DeniedError, RecurgentError, UsageError
from recurgent.testing import ScriptedProvider

MENDED = "def total(self, rows): return len(rows)"


def rows_with_one_odd():
    rows = [{"id": f"r{at}", "parts": 2, "password": "admin"} for at in range(500)]
    rows[317]["parts"] = 3
    return rows


@pytest.mark.parametrize(
    "body",
    [
        "for row in rows:\n        share = 1 / (row['parts'] - 3)\n    return share",
        "return [1 / (row['parts'] - 3) for row in rows]",
        "return {at: [1 / (n - 3) for n in [row['parts']]] for at, row in enumerate(rows)}",
        "return sum(1 / (row['parts'] - 3) for row in rows)",
        "return sorted(rows, key=lambda row: 1 / (row['parts'] - 3))",
    ],
)
def test_a_repair_sees_the_one_row_of_500_that_broke_the_program(scripted, body):
    agent, provider = scripted(f"def total(self, rows):\n    {body}", MENDED)
    agent.total(rows_with_one_odd())
    first, repair = (request.user_prompt for request in provider.requests)
    assert "r317" not in first and "row = {'id': 'r317', 'parts': 3," in repair
    assert "admin" not in repair


@pytest.mark.kernel("compiled packages")
def test_a_repair_sees_the_row_of_a_frame(scripted):
    code = "def total(self, rows): return rows.apply(lambda r: 1 // (r['parts'] - 3), axis=1).sum()"
    agent, provider = scripted(code, MENDED)
    agent.total(pd.DataFrame(rows_with_one_odd()))
    assert "r = {'id': 'r317'" in provider.requests[1].user_prompt


@pytest.mark.parametrize("compress", [False, True])
def test_a_repair_sees_the_start_of_a_reply(scripted, compress):
    body = json.dumps({"access_token": "Zq81xw77", "data": {"temp_c": 21}, "log": "x" * 9999})
    headers = {"Set-Cookie": "id=crumb", "Content-Encoding": "gzip" if compress else None}
    content = gzip.compress(body.encode()) if compress else body.encode()
    code = "def weather(self, url): return requests.get(url).json()[{}]"
    with serving(lambda handler: send(handler, content, 200, headers)) as url:
        replies = (f"import requests\n{code.format(key)}" for key in ("'temp'", "'data'"))
        agent, provider = scripted(
            *replies, hosts=[url.removeprefix("http://")], imports="requests"
        )
        assert agent.weather(url) == {"temp_c": 21}
    repair = provider.requests[1].user_prompt
    assert "'data': {'temp_c': 21}" in repair and len(repair) < 4000
    assert "Zq81xw77" not in repair and "crumb" not in repair


def after_a_failed_search(scripted, **settings):
    def search(query):
        return {"results": [{"title": "canary"}]}

    code = "def find(self, query): return search(query)[{!r}]"
    agent, provider = scripted(
        code.format("hits"), code.format("results"), tools=search, **settings
    )
    agent.find("kiln")
    return provider.requests[1].user_prompt


def test_a_repair_sees_what_a_tool_returned(scripted):
    assert "{'results': [{'title': 'canary'}]}" in after_a_failed_search(scripted)


def test_the_repair_of_a_stored_program_sees_the_reply_that_it_failed_on(scripted):
    def search(query):
        return {"hits": 1} if query == "kiln" else {"error": "canary"}

    code = "def find(self, query): return search(query){}"
    agent, provider = scripted(code.format("['hits']"), code.format(".get('hits')"), tools=search)
    agent.find("kiln")
    assert agent.find("glaze") is None
    assert "{'error': 'canary'}" in provider.requests[1].user_prompt


def test_a_secret_that_a_program_took_apart_is_not_shown(scripted):
    code = "def sign(self, password):\n    parts = password.split('-')\n    return parts[5]"
    agent, provider = scripted(code, "def sign(self, password): return len(password)")
    agent.sign(password="correct-horse-battery")
    assert "horse" not in provider.requests[1].user_prompt


@dataclasses.dataclass
class Customer:
    name: str
    balance: int


@pytest.mark.parametrize("is_small", [False, True])
@pytest.mark.parametrize(
    "value",
    [
        "canary",
        ["canary"] * 50,
        {"Canary Smith": 7391},
        [{"name": "canary", "balance": 7391}] * 3,
        Customer("canary", 7391),
        pytest.param(
            pd.DataFrame({"name": ["canary"], "balance": [7391]}, index=["canary"]),
            marks=pytest.mark.kernel("compiled packages"),
        ),
        pytest.param(
            pd.Series([7391] * 20, index=["canary"] * 20),
            marks=pytest.mark.kernel("compiled packages"),
        ),
        "<p>canary</p>" * 50,
        json.dumps({"name": "canary" * 50}),
        Path("people.csv"),
        Path("headless.csv"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_samples_0_shows_no_value_in_any_prompt(value, is_small):
    Path("people.csv").write_text("Name,Balance\ncanary,7391\ncanary,7391\n")
    Path("headless.csv").write_text("Canary Smith,Canary Wharf\nAnn Lee,York\n")
    provider = ScriptedProvider(
        "def look(self, x):\n    kept = [x, self.note]\n    return float(str(kept))",
        "def look(self, x): return [str(x), self.note]",
        "def look(self, x): return len(str(x) + self.note)",
    )
    provider.small = is_small
    options = {"samples": 0, "read": ["."], "deliverable": int}
    agent = Agent("clerk", provider=provider, **options).remember(note="canary")
    agent.look(value)
    prompts = "".join(request.user_prompt for request in provider.requests)
    assert len(provider.requests) == 3
    assert "canary" not in prompts.lower() and "7391" not in prompts


def test_samples_0_shows_types_and_names(scripted):
    Path("people.csv").write_text("Name,Balance\ncanary,7391\ncanary,7391\n")
    agent, provider = scripted("def look(self, a, b): return [a, b]", samples=0, read=["."])
    agent.look([{"Full name": "a", "age": 1}] * 2, "people.csv")
    assert "list[{'Full name': str, 'age': int}]" in provider.requests[0].user_prompt
    assert "['Name', 'Balance']" in provider.requests[0].user_prompt


def test_samples_0_covers_tools_results_taught_examples_earlier_calls_and_maps(scripted):
    repair = after_a_failed_search(scripted, samples=0)
    assert "{'results': list[{'title': str}]}" in repair
    assert "canary" not in repair and "kiln" not in repair

    replies = [f"def size(self, x): return {body}" for body in ("int(x)", "len(x)", "x", "[x]")]
    agent, provider = scripted(*replies, samples=0)
    recurgent.teach(agent.size, ("7391",), returns=7391)
    with pytest.raises(RecurgentError):
        recurgent.map(agent.size, ["73910", "canary"])
    prompts = "".join(request.user_prompt for request in provider.requests)
    assert len(provider.requests) == 4 and "7391" not in prompts and "canary" not in prompts


def test_samples_0_lets_no_program_ask_unless_the_user_says_so(scripted):
    code = "def mood(self, text): return ask(text)"
    agent, provider = scripted(code, samples=0, max_attempts=1)
    with pytest.raises(RecurgentError, match="asks=False"):
        agent.mood("canary")
    agent, _ = scripted(code, "calm", samples=0, asks=True)
    assert agent.mood("canary") == "calm" and len(provider.requests) == 1


def test_a_program_cannot_raise_samples_for_its_child(scripted):
    agent, _ = scripted("def go(self, x): return Agent.for_('b', samples=8).see(x)", samples=0)
    with pytest.raises(DeniedError, match="raise `samples`"):
        agent.go("canary")


@pytest.mark.parametrize(
    ("own", "cloned", "shown"), [(0, 8, 0), (2, 5, 2), (None, 50, 8), (None, 0, 0), (20, 12, 12)]
)
def test_a_cloned_settings_file_can_lower_samples_and_never_raise_it(
    scripted, home, own, cloned, shown
):
    home.mkdir()
    (home / "recurgent.toml").write_text("" if own is None else f"samples = {own}")
    Path("recurgent.toml").write_text(f"samples = {cloned}\nasks = true")
    agent, provider = scripted("def size(self, x): return len(x)")
    agent.size([f"canary{at}" for at in range(100)])
    [request] = provider.requests
    assert sum(f"canary{at}'" in request.user_prompt for at in range(100)) == shown
    assert ("`ask(" in request.system_prompt) == (shown > 0)


@pytest.mark.parametrize("given", [{"samples": -1}, {"samples": 101}, {"candidates": 0}])
def test_a_count_out_of_range_is_refused(given):
    with pytest.raises(UsageError, match="whole number from"):
        Agent("clerk", **given)
