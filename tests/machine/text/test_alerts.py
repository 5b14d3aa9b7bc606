"""Quoting the alert on the screen, and naming Mac OS's troubles."""

import pytest
from macrig.machine.text.reader import Reader
from support.screens import WHITE, desktop, macsbug, with_alert, write

READER = Reader()


@pytest.mark.parametrize(
    ("message", "named"),
    [
        (["The disk is full."], "an alert says"),
        (["Sorry, a system error occurred.", "bus error"], "the system has crashed with a bomb:"),
        (["The application Notes has unexpectedly", "quit."], "an application has unexpectedly quit:"),
        (["Your computer did not shut down properly."], "the disk is being checked"),
        (["No system error occurred."], "an alert says"),
    ],
)
def test_an_alert_is_named_and_quoted(message, named):
    said = READER.alert(with_alert(desktop(), *message, button="Restart", paper=WHITE))
    assert said.startswith(named)
    assert said.endswith(f'"{" ".join(message)}" [Restart]')


def test_a_debugger_is_named():
    screen = macsbug("User break at 1F3C20A4")
    assert READER.alert(screen) == 'the guest has stopped in a debugger: "User break at 1F3C20A4"'


def test_a_desktop_with_a_file_called_macsbug_has_no_alert():
    write(screen := desktop(), 500, 100, "MacsBug", paper=WHITE)
    assert READER.alert(screen) is None
