"""Reading the Finder's alert."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig.now.views import LIMITS
from macrig.ui import crashes

ALERT = "The application “{}” has unexpectedly quit, because an error of type {} occurred."


def crash_in(text, ended):
    return crashes.crash_in(text, ended, LIMITS.placeholder)


@given(st.from_regex(r"[!-\]_-~é]([ !-\]_-~é]?[!-\]_-~é]){0,15}", fullmatch=True), st.integers(-32768, 32767))
def test_any_name_and_type_are_read(name, number):
    crash = crash_in(ALERT.format(name, number), None)
    assert (crash.application, crash.error_type) == (name, number)


@pytest.mark.parametrize(
    "text", [ALERT.format("^0", "^1"), "^0 ^1", "The application “^0” has unexpectedly quit."]
)
def test_placeholders_leave_the_name_to_the_application_that_ended(text):
    crash = crash_in(text, "Tide")
    assert (crash.application, crash.error_type) == ("Tide", None)


def test_other_alerts_are_no_crash():
    assert crash_in("The Trash contains ^0 items.", "Tide") is None
    assert crash_in("", "Tide") is None
    assert crash_in("^0", None) is None
