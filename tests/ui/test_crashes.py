"""Reading the Finder's alert."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig.now.views import LIMITS
from macrig.ui import crashes

ALERT = "The application “{}” has unexpectedly quit, because an error of type {} occurred."


def crash_in(text, ended):
    return crashes.crash_from(text, {ended} - {None}, None, LIMITS.placeholder)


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


@pytest.mark.parametrize(
    "text",
    [
        "Das Programm „Tide 2“ wurde aufgrund des Fehlers 11 unerwartet beendet.",
        "L’application « Tide 2 » a quitté inopinément, erreur de type 11.",  # noqa: RUF001
    ],
)
def test_the_program_and_the_type_are_found_in_any_language(text):
    crash = crashes.crash_from(text, {"Tide 2", "Other"}, None, LIMITS.placeholder)
    assert (crash.application, crash.error_type, crash.alert) == ("Tide 2", 11, text)
    assert crash.meaning in str(crash) and "hardware exception" in crash.meaning


def test_low_memorys_code_is_trusted_over_a_number_in_the_text():
    assert crashes.crash_from("Version 7 is over.", {"Tide"}, 2, LIMITS.placeholder).error_type == 2
