"""Quoting the alert on the screen, and naming Mac OS's troubles."""

import pytest
from macrig.machine.text.reader import Reader
from PIL import Image
from support.screens import WHITE, desktop, with_alert, write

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
    screen = Image.new("RGB", (320, 120), WHITE)
    write(screen, 90, 60, "User break at 1F3C20A4")
    assert READER.alert(screen) == 'the guest has stopped in a debugger: "User break at 1F3C20A4"'


def test_a_desktop_has_no_alert():
    assert READER.alert(desktop()) is None
