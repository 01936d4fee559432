import json
import math
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from portable import IS_WINDOWS
from recurgent.logs import page, statistics, trees
from recurgent.logs import raw_lines as files
from recurgent.logs.reading import Entries
from recurgent.programs.store import Store

LOG = Path("calls.jsonl")
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=3,
)


@pytest.fixture
def entry(scripted, log_lines):
    scripted("def echo(self, x): return x")[0].echo("é")
    return log_lines()[0]


def lines(entry, *results):
    return "".join(f"{json.dumps(entry | {'result': r}, ensure_ascii=False)}\n" for r in results)


def results(found):
    return [each["result"] for each in found]


def test_the_statuses_are_those_of_the_contract():
    schema = json.loads((Path(__file__).parents[2] / "contracts/log-entry.schema.json").read_text())
    assert {*Entries.STATUSES} == {"ok", "error", *schema["$defs"]["error_type"]["enum"]}


def test_rotated_files_are_read_in_order(entry):
    for suffix, numbers in {".3": (1, 2), ".1": (3,), "": (4, 5)}.items():
        Path(f"{LOG}{suffix}").write_text(lines(entry, *numbers))
    assert results(Entries(LOG)) == [1, 2, 3, 4, 5]
    assert results(Entries(LOG).last(4)) == [2, 3, 4, 5]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_copy_saved_on_windows_reads_the_same(entry, encoding):
    LOG.write_text(lines(entry, "é", 2), encoding, newline="\r\n")
    log = Entries(LOG)
    assert (results(log), results(log.last(9)), log.skipped) == (["é", 2], ["é", 2], 0)


def test_both_directions_agree_whatever_lies_between_the_entries(entry, monkeypatch):
    monkeypatch.setattr(files, "LINE_LIMIT", 2000)
    monkeypatch.setattr(files, "_BLOCK", 97)
    whole = lines(entry, 1).encode().strip()
    torn = st.integers(1, len(whole) - 1).map(lambda end: whole[:end])
    foreign = st.binary().map(lambda data: b"?" + data.replace(b"\n", b""))
    odd = st.sampled_from([lines(entry, "x" * 2000).encode().strip(), b"[" * 1900, b"{}"])

    @given(st.lists(st.just(whole) | torn | foreign | odd), st.sampled_from([b"", b"\n"]))
    def check(parts, ending):
        LOG.write_bytes(b"\n".join(parts) + ending)
        log, good = Entries(LOG), parts.count(whole)
        assert (len([*log]), log.skipped) == (good, len(parts) - good)
        assert (len(log.last(999)), log.skipped) == (good, len(parts) - good)

    check()


def test_an_entry_with_any_field_changed_is_shown_or_skipped(entry):
    optional = ["batch_size", "exact", "error_type", "failed_attempts", "context"]

    @settings(max_examples=200)
    @given(st.sampled_from([*entry, *optional]), VALUES)
    def check(field, value):
        LOG.write_text(json.dumps(entry | {field: value}))
        log = Entries(LOG)
        forest = trees.latest(log, 9, Store.at(None))
        assert len(forest.traces) + log.skipped == 1
        assert page.render(log, forest).encode().count(b"</script>") == 2

    check()


def test_following_misses_nothing_and_repeats_nothing(entry):
    second = lines(entry, 2)
    LOG.write_text(lines(entry, 0, 1) + second[:50])
    log = Entries(LOG)
    follower = log.follow(1)
    assert next(follower)["result"] == 1
    with LOG.open("a") as file:
        file.write(second[50:])
    LOG.rename(f"{LOG}.2")
    Path(f"{LOG}.1").write_text(lines(entry, 3))
    LOG.write_text(lines(entry, 4, 5))
    assert [next(follower)["result"] for _ in range(4)] == [2, 3, 4, 5]
    LOG.write_text(lines(entry, 6))  # Truncated in place.
    assert next(follower)["result"] == 6
    if not IS_WINDOWS:  # There a file that is open keeps its name until it is closed.
        LOG.unlink()
        LOG.write_text(lines(entry, 7))
        assert next(follower)["result"] == 7
    assert log.skipped == 0
    follower.close()


def test_percentiles_are_within_one_percent(entry):
    @given(st.lists(st.floats(0.001, 1e7), min_size=1))
    def check(durations):
        report = statistics.summarize(entry | {"duration_ms": each} for each in durations)
        for share in (50, 90, 99):
            exact = sorted(durations)[math.ceil(share * len(durations) / 100) - 1]
            assert report["latency_ms"][f"p{share}"] == pytest.approx(exact, rel=0.011)

    check()


def test_totals_keep_unknown_prices_apart_and_count_every_method(entry):
    calls = [entry | {"method": f"m{n}", "usd": 0.01, "input_tokens": 2} for n in range(300)]
    report = statistics.summarize([*calls, entry | {"usd": None}])
    assert (report["calls"], report["input_tokens"], report["unpriced_calls"]) == (301, 600, 1)
    assert len(report["methods"]) == statistics.METHOD_LIMIT + 1
    assert statistics.figures(report)["cost"] == "$3.00 + unknown"
