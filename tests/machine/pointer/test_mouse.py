"""The mouse, on the reference guest, which logs where its button went down and up."""

import random
import re
import time

import pytest
from macrig import GuestTimeout, InputError
from macrig.base.waiting import Deadline
from macrig.evidence.events import read_events
from macrig.machine import low_memory
from macrig.machine.arrow import find_arrow
from macrig.machine.geometry import Box, Point
from macrig.machine.pointer import button, position
from macrig.machine.pointer.pointer import Pointer, pointer_of
from macrig.machine.pointer.position import Sight
from macrig.machine.pointer.steering import Steering
from PIL import Image


def buttons(vm):
    logged = re.findall(r"mouse (down|up) at (\d+),(\d+)", vm.serial.text)
    return [(change, Point(int(x), int(y))) for change, x, y in logged]


def click_about(vm, clicks, corners):
    numbers = random.Random(14)
    targets = [*corners, *(Point(numbers.randrange(790), numbers.randrange(30, 470)) for _ in range(clicks))]
    for target in targets:
        vm.mouse.click(target)
        assert vm.mouse.position.distance(target) <= 1
    for _ in targets:
        vm.serial.expect(r"mouse up at .*\n")
    assert [change for change, _ in buttons(vm)] == ["down", "up"] * len(targets)
    assert max(at.distance(targets[number // 2]) for number, (_, at) in enumerate(buttons(vm))) <= 1


def test_each_click_arrives_at_its_target(vm):
    click_about(vm, 12, [Point(0, 0), Point(799, 599), Point(0, 599)])
    assert vm.mouse._pointer.low_memory == 0x4000


@pytest.mark.long
def test_with_only_the_arrow_to_go_by(vm, monkeypatch):
    monkeypatch.setattr(low_memory, "candidates", lambda _: {})
    monkeypatch.setattr(position, "find_low_memory", lambda _: None)
    vm._machine().inputs.low_memory = None
    click_about(vm, 6, [Point(0, 0), Point(790, 590)])
    pressed = len(buttons(vm))
    with pytest.raises(GuestTimeout, match="clear of the right and bottom edges"):
        vm.mouse.click((799, 599), timeout=2)
    assert len(buttons(vm)) == pressed


def test_a_pointer_that_does_not_follow_is_never_pressed(vm, monkeypatch):
    vm.mouse.move((300, 300))
    monkeypatch.setattr(Steering, "move", lambda *_: Point(0, 1))
    with pytest.raises(
        GuestTimeout, match=r"could not be brought to \(500, 200\).*last seen at \(\d+, \d+\)"
    ):
        vm.mouse.click((500, 200), timeout=0.5)
    monkeypatch.undo()
    vm.mouse.click((40, 300))
    vm.serial.expect("mouse up")
    assert len(buttons(vm)) == 2
    failed = [event for event in read_events(vm.evidence) if event["event"] == "pointer"][1]
    assert (failed["point"], failed["reached"]) == ([500, 200], False)


def test_a_drag_moves_a_window_and_is_recorded_with_its_screenshot(vm):
    title = vm.screen.wait_for_text("New Old World", region=(0, 400, 400, 600))
    vm.mouse.drag(title, (400, 200))
    moved = vm.screen.wait_for_text("World", region=(300, 180, 500, 220))
    assert abs(moved.right - (400 + title.width // 2)) <= 4
    (event,) = [event for event in read_events(vm.evidence) if event["event"] == "pointer"]
    assert (event["action"], event["point"], event["to"]) == ("drag", list(title.center), [400, 200])
    vm.shut_down()

    assert (
        find_arrow(Image.open(vm.evidence / event["screenshot"]).convert("RGB")).distance(title.center) <= 1
    )


def test_a_comparison_can_leave_the_pointer_out(vm, tmp_path):
    vm.screen.capture().save(stored := tmp_path / "desktop.png")
    vm.mouse.move((300, 300))
    vm.screen.wait_for(stored, ignore_pointer=True, timeout=0)
    with pytest.raises(GuestTimeout):
        vm.screen.wait_for(stored, timeout=0)


def test_bad_targets_are_refused_before_any_input(vm):
    for target, words in (((800, 10), "800x600"), ("OK", "wait_for_text"), ((9, 9, 5, 20), "some width")):
        with pytest.raises(InputError, match=words):
            vm.mouse.click(target)
    with pytest.raises(InputError, match="800x600"):
        vm.mouse.drag((10, 100), (-1, 100))
    assert find_arrow(vm.screen.capture()) is None  # It shows at the first move.


def test_a_picture_of_an_arrow_at_the_target_is_never_pressed(vm, monkeypatch):
    monkeypatch.setattr(Sight, "look", lambda _: Point(300, 300))
    with pytest.raises(GuestTimeout, match=r"never followed the mouse.*via=cuda"):
        vm.mouse.click((300, 300), timeout=0.5)


def test_a_move_that_is_slow_to_be_drawn_is_waited_for(vm, monkeypatch):
    vm.mouse.move((300, 300))
    send, read_point, drawn_at = Pointer._send, low_memory.read_point, [0.0]

    def send_to_a_busy_guest(*move):
        drawn_at[0] = time.monotonic() + 0.5
        send(*move)

    monkeypatch.setattr(Pointer, "_send", send_to_a_busy_guest)
    monkeypatch.setattr(
        low_memory, "read_point", lambda *page: read_point(*page) if time.monotonic() > drawn_at[0] else None
    )
    vm.mouse.click((320, 310))
    vm.serial.expect("mouse up")
    assert buttons(vm)[0][1].distance(Point(320, 310)) <= 1


def test_a_box_is_reached_well_inside_with_few_moves_and_no_screenshot(vm, monkeypatch):
    vm.screen.capture()
    pointer, moves, send = pointer_of(vm._machine()), [], Pointer._send
    monkeypatch.setattr(Pointer, "_send", lambda *move: moves.append(send(*move)))
    for module in ("pointer", "position"):
        monkeypatch.setattr(f"macrig.machine.pointer.{module}.capture", None)
    corners = [(150, 100), (300, 200), (120, 300), (200, 280), (400, 100), (770, 300)]
    for left, top in corners:
        box = Box(left, top, left + 58, top + 20)
        here = pointer.bring_to(box, Deadline(10))
        pointer.click()
        vm.serial.expect(f"mouse up at {here.x},{here.y}\r")
        assert box.grown(-6, -4).holds(here)
    assert len(moves) <= 3 * len(corners)
    assert pointer.bring_to(Box(50, 50, 51, 51), Deadline(10)) == (50, 50)
    assert len(moves) <= 3 * len(corners) + 20
    with pytest.raises(InputError, match="is empty"):
        pointer.bring_to(Box(50, 50, 50, 60), Deadline(10))


class SlowClock:
    """Stands for Ticks in a guest that gets half of its time, and notes each change of the button."""

    def __init__(self, monkeypatch):
        self.changes, self.lost, set_button = [], 0, button.Button._set
        monkeypatch.setattr(button, "_ticks", lambda *_: self.now)
        monkeypatch.setattr(button.Button, "_double_ticks", lambda *_: 12)

        def noted(*owner, down):
            self.changes.append(self.now)
            return set_button(*owner, down=down)

        monkeypatch.setattr(button.Button, "_set", noted)

    @property
    def now(self):
        return int(time.monotonic() * 30) + self.lost * len(self.changes)


def test_a_press_lasts_a_tick_and_two_clicks_are_never_a_double_click(vm, monkeypatch):
    clock = SlowClock(monkeypatch)
    vm.mouse.click((300, 300))
    vm.mouse.click((303, 300))
    down, up, second_down, _ = clock.changes
    assert up > down
    assert second_down - up > 12


def test_a_double_click_that_the_guest_saw_too_slowly_is_an_error(vm, monkeypatch):
    SlowClock(monkeypatch).lost = 10
    with pytest.raises(GuestTimeout, match="too slow to count as one"):
        vm.mouse.double_click((300, 300))
