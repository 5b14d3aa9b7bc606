"""Sizes and dates, as users type them."""

import contextlib
import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig.base.errors import InputError
from macrig.base.quantities import MacDate, Size


@pytest.mark.parametrize(
    "typed", ["20K", "20k", " 20 KB ", "20KiB", "20\xa0kb", "20480", "20480 bytes", 20480, "20.0K"]
)
def test_sizes(typed):
    assert Size.parse(typed, "it") == 20480


@pytest.mark.parametrize(
    "typed", ["", "K", "-1K", "1,5M", "20 T", "1.5", "20KK", "1e3", "999999999G", -1, True, None, [1]]
)
def test_what_is_no_size(typed):
    with pytest.raises(InputError, match='it must be a size such as "20K"'):
        Size.parse(typed, "it")


@pytest.mark.parametrize(
    "typed",
    [
        "2020-02-29",
        "2020-2-29 0:00",
        "2020/02/29t00:00:00",
        "2020-02-29  00:00:00.5\n",
        datetime.date(2020, 2, 29),
    ],
)
def test_dates(typed):
    assert MacDate.parse(typed, "it") == 3_665_779_200


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("2040-02-06T06:28:16", "cannot hold"),
        ("1903-12-31T23:59:59", "cannot hold"),
        ("2021-02-29", "not a date: day is out of range"),
        ("2020-02-29T24:00", "not a date"),
        ("02/03/2020", "year first"),
        ("2020-02-29 11:59 pm", "year first"),
        (2020, "year first"),
        ("2020-02-29T12:00Z", "time zone.*'2020-02-29T12:00'"),
        (datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC), "time zone"),
    ],
)
def test_what_is_no_date(typed, words):
    with pytest.raises(InputError, match=words):
        MacDate.parse(typed, "it")


@given(
    st.sampled_from([0, 2**32 - 1]) | st.integers(0, 2**32 - 1), st.text("0123456789-:T .KkMb", max_size=20)
)
def test_each_reading_comes_back_from_its_text_and_no_text_crashes(reading, junk):
    assert MacDate.parse(MacDate(reading).text, "it") == reading
    for kind in (MacDate, Size):
        with contextlib.suppress(InputError):
            assert kind.parse(junk, "it") >= 0
