"""What is taken for the pointer, and what is not."""

from types import SimpleNamespace

import pytest
from macrig.machine.geometry import Point
from macrig.machine.input_state import InputState
from macrig.machine.pointer import position
from support.screens import desktop, with_arrow


@pytest.fixture
def look(monkeypatch):
    """Looks at a screen with these arrows, and a memory with these points by page."""
    machine = SimpleNamespace(inputs=InputState())
    seeing = position.Sight(machine)
    monkeypatch.setattr(position, "find_low_memory", lambda _: None)

    def look(arrows, memory):
        screen = desktop()
        for arrow in arrows:
            screen = with_arrow(screen, *arrow)
        monkeypatch.setattr(position, "capture", lambda _: screen)
        monkeypatch.setattr(
            position.low_memory, "candidates", lambda _: {at: Point(*memory[at]) for at in memory}
        )
        return seeing.look(), machine.inputs.low_memory

    return look


def test_low_memory_is_the_one_page_that_changes(look):
    assert look([], {0: (0, 0), 0x4000: (15, 15)}) == (None, None)
    assert look([], {0: (0, 0), 0x4000: (20, 15)}) == ((20, 15), 0x4000)


def test_two_such_pages_leave_doubt(look):
    look([], {0x1000: (15, 15), 0x4000: (15, 15)})
    assert look([], {0x1000: (20, 15), 0x4000: (20, 15)}) == (None, None)


def test_an_arrow_elsewhere_or_a_point_off_the_screen_leaves_doubt(look):
    look([(50, 50)], {0x4000: (1, 1)})
    assert look([(60, 50)], {0x4000: (2, 2)}) == ((60, 50), None)
    assert look([], {0x4000: (2000, 2)}) == (None, None)


def test_a_picture_of_an_arrow_is_told_from_the_one_that_moves(look):
    assert look([(50, 50), (200, 200)], {}) == (None, None)
    assert look([(60, 50), (200, 200)], {}) == ((60, 50), None)
    assert look([(200, 200)], {}) == (None, None)
