import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from recurgent import RecurgentError, UsageError, times, tools
from recurgent.cli.app import app

HOUR, DAY = 3600, 86_400
AGES = {
    "90s": 90,
    "5m": 300,
    "1.5h": 1.5 * HOUR,
    "24h": DAY,
    "7d": 7 * DAY,
    "2w": 14 * DAY,
    "last week": 7 * DAY,
    "past 3 days": 3 * DAY,
    "2mo": 60 * DAY,
    "1 year ago": 365 * DAY,
    "an hour ago": HOUR,
}
DATES = {
    "2021-03-09": datetime(2021, 3, 9),
    "2021-03-09T14:30": datetime(2021, 3, 9, 14, 30),
    "2021-03-09T14:30+02:00": datetime(2021, 3, 9, 12, 30, tzinfo=UTC),
    "9 March 2021": datetime(2021, 3, 9),
    "2:30 pm on Mar 9, 2021": datetime(2021, 3, 9, 14, 30),
    "2021/03/09": datetime(2021, 3, 9),
    "13/03/2021": datetime(2021, 3, 13),
}
REFUSED = {
    "01/02/2026": "could be 2026-01-02 or 2026-02-01",
    "5": "needs a unit",
    "may": "day, month and year",
    "2026-13-01": "day, month and year",
    "1,5h": "neither an age",
}


def command(*args):
    done = CliRunner().invoke(app, args, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def tool(name, option, **rest):
    return lambda text: tools.call(name, {option: text, **rest})


OPTIONS = {
    "log --since": lambda text: command("log", "--since", text),
    "log --until": lambda text: command("log", "--until", text),
    "log stats": lambda text: command("log", "stats", "--since", text),
    "domain sync": lambda text: command("domain", "sync", "--from", "rules", "--since", text),
    "read-log since": tool("read-log", "since"),
    "read-log until": tool("read-log", "until"),
    "search_notes": tool("search_notes", "after_date", query="kiln"),
    "recent_activity": tool("recent_activity", "timeframe"),
    "build_context": tool("build_context", "timeframe", url="kiln"),
    "conversation": tool("capture_conversation", "at", turns=[{"speaker": "A", "text": "Hi"}]),
}


@pytest.mark.parametrize("option", OPTIONS)
def test_every_option_takes_the_same_spellings(option, scripted):
    scripted("result = 1")[0].one()
    tools.call("write_note", {"title": "Kiln", "content": "Hot.", "directory": ""})
    Path("rules").mkdir()
    Path("rules/a.toml").write_text('title = "Cone six"\ncontext = "kiln"')
    for text in [*AGES, *DATES, "today", "yesterday"]:
        OPTIONS[option](text)
    for text, cause in REFUSED.items():
        with pytest.raises((RecurgentError, tools.ToolError), match=cause):
            OPTIONS[option](text)


@pytest.mark.parametrize("text", AGES)
def test_an_age_counts_back_from_now(text):
    before, moment, after = time.time(), times.moment(text), time.time()
    assert before - 0.001 <= moment + AGES[text] <= after + 0.001


@pytest.mark.parametrize("text", DATES)
def test_a_date_is_local_unless_it_names_a_zone(text):
    assert times.moment(text) == DATES[text].timestamp()


def test_today_and_yesterday_begin_at_midnight():
    midnight = datetime.combine(date.today(), datetime.min.time())
    assert (times.parse("Today"), times.parse("yesterday")) == (midnight, midnight - timedelta(1))


@settings(max_examples=50)
@given(
    st.datetimes(datetime(1971, 1, 1), datetime(2999, 1, 1)),
    st.sampled_from(["{:%d %B %Y %H:%M}", "{:%I:%M %p on %b %d, %Y}", "{:%Y/%m/%d %H:%M}"]),
)
def test_a_written_time_reads_back(when, form):
    assert times.parse(form.format(when)) == when.replace(second=0, microsecond=0)


@given(st.lists(st.sampled_from([*"019-/:.+ TZd", "2026", "may", "ago", "in", "utc"])) | st.text())
def test_any_text_is_a_time_or_a_usage_error(pieces):
    with suppress(UsageError):
        times.iso(times.moment("".join(pieces)))


def test_ages_and_iso_dates_do_not_load_dateparser():
    code = (
        "import sys; from recurgent import times; "
        "[*map(times.moment, ['7d', '24h', 'today', '2026-03-09'])]; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "dateparser" not in loaded
