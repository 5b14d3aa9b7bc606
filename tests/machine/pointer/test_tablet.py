"""The pointer on Linux, which draws none and reports what it was sent."""

import random

import pytest
from macrig import GuestTimeout
from support.linux import EXAMPLE, on_linux, run


def seen(vm):
    return dict(fact.split("=") for fact in run(vm, "pointer").split())


@pytest.mark.long
@pytest.mark.usefixtures("linux_images")
@pytest.mark.macrig(image=EXAMPLE / "vm-images/tablet.toml")
def test_each_click_arrives_at_its_pixel(vm):
    width, height = vm.screen.capture().size
    numbers = random.Random(14)
    targets = [
        (0, 0),
        (width - 1, height - 1),
        *((numbers.randrange(width), numbers.randrange(height)) for _ in range(15)),
    ]
    for target in targets:
        vm.mouse.click(target)
    vm.mouse.double_click((10, 10, 30, 50))
    vm.mouse.drag((5, 6), (70, 80))
    facts = seen(vm)

    def pixel(x, y):
        return int(x) * width // 0x8000, int(y) * height // 0x8000

    clicks = [pixel(*click.split(",")) for click in facts["clicks"].split(";")[:-1]]
    assert clicks == [*targets, (20, 30), (20, 30), (5, 6)]
    assert facts["downs"] == facts["ups"]
    assert pixel(facts["x"], facts["y"]) == vm.mouse.position == (70, 80)


@on_linux
def test_a_pointer_that_cannot_be_seen_is_never_pressed(vm):
    with pytest.raises(GuestTimeout, match="could not be seen") as raised:
        vm.mouse.click((100, 100), timeout=1)
    facts = seen(vm)
    assert (raised.value.category, facts["downs"]) == ("pointer-unseen", "0")
    assert int(facts["moves"]) > 0


def test_a_tablet_that_the_guest_does_not_take_is_not_used(vm):
    """The reference guest, like Mac OS 9, finds nothing behind the hub."""
    qemu = vm._machine().qemu  # vm.qmp refuses it.
    qemu.wait(qemu.execute("device_add", {"driver": "usb-tablet"}))
    vm.mouse.click((200, 300))
    x, y = map(int, vm.serial.expect(r"mouse down at (\d+),(\d+)\r").groups())
    assert (x, y) == pytest.approx((200, 300), abs=1)
