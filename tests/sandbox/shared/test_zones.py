"""Time zones of other libraries cross as the named zone, as a fixed offset, or not at all."""

import datetime as dt
from zoneinfo import ZoneInfo

import pytest
import pytz
from dateutil import tz
from hypothesis import given
from hypothesis import strategies as st

from recurgent.sandbox.shared.wire import Codec

NAME = "America/New_York"
WINTER = dt.datetime(2024, 1, 15, 12)


class HomeMade(dt.tzinfo):
    def utcoffset(self, when):
        return dt.timedelta(hours=2 if when and 3 < when.month < 10 else 1)


@pytest.mark.parametrize(
    "start", [WINTER.replace(tzinfo=tz.gettz(NAME)), pytz.timezone(NAME).localize(WINTER)]
)
def test_a_named_zone_knows_its_summer(run, start):
    later = run("import datetime\nreturn args[0] + datetime.timedelta(180)", start)
    assert (later.isoformat(), later.tzinfo) == ("2024-07-13T12:00:00-04:00", ZoneInfo(NAME))


@given(st.integers(-8, 8), st.sampled_from([tz.gettz(NAME), pytz.timezone(NAME)]))
def test_the_instant_is_kept_around_a_repeated_hour(halves, zone):
    instant = dt.datetime(2024, 11, 3, 6, tzinfo=dt.UTC) + dt.timedelta(minutes=30 * halves)
    local = instant.astimezone(zone)
    assert Codec().unpack(Codec().pack(local)).isoformat() == local.isoformat()


@pytest.mark.parametrize(
    "zone", [tz.UTC, tz.tzoffset("BRT", -10800), pytz.UTC, pytz.FixedOffset(90)]
)
def test_a_fixed_zone_stays_fixed(run, zone):
    start = WINTER.replace(tzinfo=zone)
    got = run("return args[0]", start)
    assert (type(got.tzinfo), got.isoformat()) == (dt.timezone, start.isoformat())


def test_a_zone_crosses_by_itself(run):
    assert run("return args", tz.gettz(NAME), pytz.timezone(NAME)) == (ZoneInfo(NAME),) * 2


@pytest.mark.parametrize("zone", [HomeMade(), tz.tzstr("EST5EDT"), pytz.timezone(NAME)])
def test_any_other_zone_that_varies_is_refused_as_is_an_offset_that_it_lacks(failure, zone):
    error = failure("return args[0]", WINTER.replace(tzinfo=zone))
    assert error.error_type == "usage" and "ZoneInfo" in str(error)
