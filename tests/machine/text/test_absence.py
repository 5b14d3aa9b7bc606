"""Waiting for text to go, on screens that are drawn here and shown in turn."""

from types import SimpleNamespace

import pytest
from macrig import GuestTimeout, InputError
from macrig.base.waiting import Deadline
from macrig.machine import screen as screens
from macrig.machine.text.reader import Reader
from PIL import Image
from support.screens import PLATINUM, with_arrow, write

READER = Reader()


def showing(*texts):
    screen = Image.new("RGB", (200, 110), PLATINUM)
    for number, text in enumerate(["Status", *texts]):
        write(screen, 20, 10 + 30 * number, text)
    return screen


@pytest.fixture
def wait(monkeypatch):
    """Waits for text to go while the screens are shown, one for each look. The last one stays."""

    def wait(text, *shown, **options):
        waiting = list(shown)

        def changing_screens(*_):
            while len(waiting) > 1:
                yield waiting.pop(0)
            yield waiting[0]

        monkeypatch.setattr(screens, "changing_screens", changing_screens)
        monkeypatch.setattr(screens, "find_low_memory", lambda _: None)
        machine = SimpleNamespace(
            deadline=lambda _: Deadline(0), camera=SimpleNamespace(reader=READER), watcher=None
        )
        screens.Screen(lambda: machine, None, None).wait_for_text_to_go(text, **options)

    return wait


def test_text_that_goes_or_was_never_there_is_gone(wait):
    wait("Copying", showing("Copying"), showing("Done"))
    wait("Copying", showing())
    wait("OK", showing("OK"), with_arrow(showing(), 27, 44))
    wait("Copying", showing("Copying"), region=(0, 0, 200, 30))
    wait("Copying", showing("Copying", "Copying"), showing("Copying"), nth=1)


def test_text_that_stays_is_placed_in_the_error(wait):
    with pytest.raises(GuestTimeout, match=r"'Copying' was still on the screen.*at \(20, "):
        wait("Copying", showing("Copying"))
    with pytest.raises(InputError, match="is empty"):
        wait("", showing())


def test_a_screen_that_is_being_drawn_again_has_not_lost_its_text(wait):
    with pytest.raises(GuestTimeout, match="kept coming back"):
        wait("Copying", showing("Copying"), showing(), showing("Copying"))


def test_a_blank_screen_has_not_lost_its_text(wait):
    with pytest.raises(GuestTimeout, match="is blank"):
        wait("Copying", showing("Copying"), Image.new("RGB", (200, 110)))


@pytest.mark.parametrize(("text", "x"), [("OK", 24), ("Copying", 30), ("12 files left", 21), ("7", 20)])
def test_the_pointer_hides_no_text(wait, text, x):
    covered = with_arrow(showing(text), x, 36)
    for shown in ([covered], [showing(text), covered]):
        with pytest.raises(GuestTimeout, match="was still on the screen"):
            wait(text, *shown)
