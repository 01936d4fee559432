"""`recurgent log html`, in a real browser. The prices come through Anthropic's SDK."""

import json
import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

import recurgent
from browser import Browser, chromium
from fake_services import FakeModels, Say
from portable import has_mode
from recurgent import Agent, RecurgentError
from recurgent.cli.app import app
from recurgent.logs import trees
from recurgent_providers.base import price

MODEL = "claude-sonnet-5-5"
PAGE = Path("recurgent-log.html")
MARKUP = "</script><img src=x onerror='document.title=1'><!-- [bold]$data \x1b[2J\u202e"
PRICE = "def price(self, days):\n    if days < 0:\n\n        raise Refused('no such trip')\n    return days * 120"  # noqa: E501
CODE = {
    "plan": "def plan(self, days):\n    return Agent.for_('clerk').price(days) + 1",
    "price": PRICE,
    "guess": "def guess(self, days):\n    try:\n        return Agent.for_('clerk').price(days)\n"
    "    except Exception:\n        return 0",
    "tour": "def tour(self, n): return [Agent.for_('clerk').price(d) for d in range(n)][-1]",
    "echo": "def echo(self, x): return 1",
    "double": "def double(self, x):\n    if x == 13: raise Refused('unlucky')\n    return 2 * x",
}
TOKENS = {"plan": 1000, "price": 30_000}


def cost(*methods):
    dollars = sum(price(MODEL, TOKENS[each], 20) for each in methods)
    return f"${dollars:.4f}"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not chromium():
        assert "CI" not in os.environ, "CI needs `chromium` on its PATH"
        pytest.skip("no `chromium` is on the PATH, and Windows does not bring it")
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def planner(monkeypatch):
    with FakeModels() as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        server.script(lambda sent: Say(CODE[sent.method], input_tokens=TOKENS.get(sent.method, 9)))
        yield Agent.for_("planner", model=MODEL, api_key="opaque-credential-0123456789")


@pytest.fixture
def show(browser):
    """Writes the page and opens it. No test may leave an error in the browser's console."""

    def write_and_open(*options, **how):
        result = CliRunner().invoke(app, ["log", "html", *options], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        browser.open(PAGE, **how)
        return browser

    yield write_and_open
    assert browser.seen("Runtime.exceptionThrown") == browser.seen("Log.entryAdded") == []


def figures(page):
    return dict(zip(page.each("#figures dt"), page.each("#figures dd"), strict=True))


def chosen(page):
    return page.each("#calls [aria-current] .title")[0]


def listed(page):
    return page.each("#traces a:not([hidden]) .title")


def test_the_tree_the_waterfall_and_numbered_code(planner, show):
    planner.plan(1), planner.plan(2)
    page = show()
    assert has_mode(PAGE, 0o600)
    assert listed(page) == ["planner.plan(2)", "planner.plan(1)"]
    page.click("#traces a:nth-child(2)")
    assert page.each("#calls .title") == ["planner.plan(1)", "clerk.price(1)"]
    outer, inner = page.each(".bar", "node.getBoundingClientRect().toJSON()")
    assert outer["left"] < inner["left"] and 0 < inner["width"] < outer["width"]
    page.click("#calls a:nth-child(2)")
    assert page.each("pre", "node.textContent") == [PRICE + "\n"]
    assert page.each("pre .keyword") == ["def", "if", "raise", "return"]
    numbers = page.each(".line", "getComputedStyle(node, '::before').content")
    assert numbers == ["counter(line)"] * 5
    assert len({*page.each(".line", "node.offsetHeight")}) == 1


def test_it_follows_the_systems_theme(planner, show):
    page, backgrounds = show(), set()
    for scheme in ("dark", "light"):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        page.send("Emulation.setEmulatedMedia", features=features)
        backgrounds |= {*page.each("body", "getComputedStyle(node).backgroundColor")}
    assert len(backgrounds) == 2 and page.each("main") == ["No calls to show."]


def test_a_trace_costs_what_its_calls_cost(planner, show):
    planner.plan(1)
    page, both = show(), cost("plan", "price")
    assert page.each("#traces small")[1].endswith(f"2 calls · cost {both}")
    assert page.each("#heading p")[0].endswith(f"2 calls, 2 requests, 31,040 tokens, cost {both}")
    assert page.each("#calls .cost") == [both, cost("price")]
    own, with_children = page.each("#details > .quiet")
    assert own.endswith(cost("plan")) and with_children.endswith(both)


def test_the_table_by_method_sorts_and_counts_calls_beyond_the_page(planner, show):
    for days in range(10):
        planner.plan(days)
    planner.echo(1), planner.echo(2), planner.plan(1)
    page = show("--last", "1")
    page.click("#methods-link")
    rows = page.each("tbody tr", "[...node.cells].slice(0, 3).map(cell => cell.innerText)")
    assert rows[:2] == [["clerk.price", cost("price"), "11"], ["planner.plan", cost("plan"), "11"]]
    page.click("th:nth-child(3) button")
    assert page.each("td:nth-child(3)") == ["11", "11", "2"]
    page.click("th:nth-child(3) button")
    assert page.each("td:nth-child(3)") == ["2", "11", "11"]
    page.click("th button")
    assert page.each("td button") == ["clerk.price", "planner.echo", "planner.plan"]
    page.click("td button")
    assert chosen(page) == "clerk.price(1)"


def test_the_search_reads_values_and_opens_and_marks_the_match(planner, show):
    planner.plan(7)
    planner.echo("word\n" * 200 + 'the "Kiln" in C:\\studio ' + "word " * 100)
    recurgent.map(planner.double, range(1270, 1290))
    planner.plan(8)
    page = show()
    for words, call, marks in [
        ("1285", "planner.double(a batch of", ["1285"]),
        ("c:\\studio KILN", "planner.echo(", ["Kiln", "C:\\\\studio"]),
        ("840 clerk", "clerk.price(7)", ["clerk", "840"]),
    ]:
        page.type("#search", words)
        assert page.each("#count")[0].startswith("1 match in 1 of ")
        assert chosen(page).startswith(call) and page.each(".match .title") == [chosen(page)]
        assert page.each("mark") == marks and page.is_in_view("dd mark")
    page.type("#search", "price")
    assert page.each("#count")[0].startswith("2 matches in 2 of ")
    page.type("#search", '"kiln word" (')
    assert listed(page) == [] and "No call on this page matches" in page.each("main")[0]


def test_the_search_takes_an_id_only_from_its_start(planner, show, log_lines):
    planner.plan(1)
    child, page = log_lines()[0]["call_id"], show()
    page.type("#search", child[:8].upper())
    assert chosen(page) == "clerk.price(1)"
    page.type("#search", child[3:12])
    assert listed(page) == []


def test_the_header_says_what_was_left_out(planner, show, monkeypatch):
    with pytest.raises(RecurgentError):
        planner.double(13)
    for number in range(101):
        planner.echo(number)
    page = show()
    assert (figures(page)["calls"], figures(page)["errors"]) == ("102", "1")
    assert "last 100 traces. It leaves out 2 calls, of which 1 failed" in page.each("header")[0]
    page = show("--method", "echo", "--last", "500")
    assert figures(page)["errors"] == "0 of 1 in the log"
    assert "--method echo. It leaves out 1 call, of which 1 failed" in page.each("header")[0]
    assert show("--last", "500").each("#left-out") == [""]
    assert "leaves out 102 calls" in show("--role", "nobody").each("#left-out")[0]
    monkeypatch.setattr(trees, "CALL_LIMIT", 10)
    assert "as far as it has room. It leaves out 92" in show().each("#left-out")[0]


def test_an_id_in_the_address_opens_that_call_or_none(planner, show, log_lines, home):
    planner.tour(60)
    target = log_lines()[55]
    for number in range(60):
        planner.echo(number)
    for id in (target["call_id"], target["call_id"][:8].upper()):
        page = show(fragment=id)
        assert chosen(page) == "clerk.price(55)"
        assert page.is_in_view("#calls [aria-current]") and page.is_in_view("nav [aria-current]")
    for id in ("0123456789abcdef", "%zz"):
        page = show(fragment=id)
        assert page.each("main")[0].startswith(f"No call on this page has the id {id}.")
        assert page.each("nav [aria-current]") == []
    with (home / "recurgent.jsonl").open("a") as log:
        log.writelines(json.dumps(target | {"call_id": "a" * 15 + n}) + "\n" for n in "12")
    page = show(fragment="a" * 8)
    assert page.each("main")[0].startswith("2 calls have an id that starts with aaaaaaaa.")
    page.click("#message a")
    assert page.each("#details > .quiet")[0].startswith("a" * 15)


def test_failures_are_marked_in_words_and_can_be_listed_alone(planner, show):
    planner.guess(-1), planner.plan(1)
    with pytest.raises(RecurgentError):
        planner.double(13)
    page = show()
    marks = page.each("#traces a", "node.querySelector('.flag')?.innerText ?? ''")
    assert marks == ["✕ failed", "", "! 1 failed inside"]
    page.click("#errors-only")
    assert listed(page) == ["planner.double(13)", "planner.guess(-1)"]
    page.click("#traces a:last-child")
    assert chosen(page) == "clerk.price(-1)"
    assert page.each("#calls .flag") == ["! 1 failed inside", "✕ failed"]


def test_a_batch_shows_only_the_items_that_it_answered(planner, show, log_lines):
    planner.double(0)
    with pytest.raises(RecurgentError):
        recurgent.map(planner.double, range(10, 40))
    [batch] = [line for line in log_lines() if line.get("batch_size")]
    assert 14 in batch["args"][0]
    assert show(fragment=batch["call_id"]).each("#details dd") == ["10 → 20\n11 → 22\n12 → 24"]
    recurgent.map(planner.double, range(100, 400))
    largest = max(log_lines(), key=lambda line: line.get("batch_size", 0))
    page = show(fragment=largest["call_id"])
    assert len(page.each("#details dd")[0].splitlines()) == 20
    assert f"first 20 of these {largest['batch_size']} items" in page.each("#details")[0]


def test_an_unfinished_trace_does_not_take_a_childs_name(planner, show, log_lines):
    planner.tour(2)
    *children, top = log_lines()
    Path("running").write_text("".join(json.dumps(line) + "\n" for line in children))
    page = show("--file", "running", fragment=top["trace_id"][:8])
    assert listed(page) == [f"Unfinished trace {top['trace_id'][:8]}"]
    assert page.each("#calls .title") == ["clerk.price(0)", "clerk.price(1)"]
    assert "still running" in page.each("#heading")[0]


def test_arrow_keys_move_through_calls_traces_and_matches(planner, show):
    for days in (1, 2, 3):
        planner.plan(days)
    page = show()
    for keys, call in [
        (["ArrowUp"], "planner.plan(3)"),
        (["ArrowDown"], "clerk.price(3)"),
        (["ArrowDown"], "planner.plan(2)"),
        (["ArrowLeft", "ArrowDown", "ArrowDown"], "planner.plan(1)"),
        (["ArrowUp"], "planner.plan(2)"),
        (["ArrowRight", "ArrowDown"], "clerk.price(2)"),
    ]:
        page.press(*keys)
        assert chosen(page) == call
    page.type("#search", "clerk")
    page.press("Enter")
    assert chosen(page) == "clerk.price(1)"
    assert page.evaluate("document.activeElement.id") == "search"


def test_a_phone_shows_whole_names_and_the_details(planner, show):
    role = "the night shift's planner of long journeys"
    planner.delegate(role).tour(30)
    page = show(width=390, height=844)
    is_cut = "node.scrollWidth > node.clientWidth || node.scrollHeight > node.clientHeight"
    assert page.each("#traces .title", is_cut) == [False]
    page.click("#traces a")
    assert not any(page.each("#calls .title", is_cut)) and page.is_in_view("#details dd")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.click("#back")
    page.click("#methods-link")
    assert page.is_in_view("td:nth-child(2)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_logged_text_stays_inert_and_the_page_asks_for_nothing(scripted, show):
    code = f"def echo(self, x):\n    if not x: raise Refused({MARKUP!r})\n    return x  # {MARKUP}"
    agent, _ = scripted(code, role=f"<b>\x1b[2J{MARKUP}", debug=True)
    agent.echo(MARKUP + "\ud800")
    with pytest.raises(RecurgentError):
        agent.echo("")
    page = show()
    page.type("#search", "<img")
    for link in ("#traces a:nth-child(2)", "#traces a", "#methods-link"):
        page.click(link)
        assert "</script><img src=x" in page.each("main")[0]
        assert not {"\x1b", "\u202e"} & set(page.each("body")[0])
        assert page.each("img, b b") == [] and page.evaluate("document.title") != "1"
    requests = [each["request"]["url"] for each in page.seen("Network.requestWillBeSent")]
    assert requests == [PAGE.resolve().as_uri()]
