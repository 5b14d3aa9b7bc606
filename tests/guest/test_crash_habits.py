"""What follows a crash under each of the guest's habits, in the native build."""

import contextlib
import mmap

import pytest
from support.guest_desk import Application, forth_application
from support.guest_hands import Hands
from support.guest_memory import GuestMemory
from support.native_guest import ask

ERROR_CODE, TICKS, GREETING = 0xAF0, 0x16A, 40
ALERT = "Finder shows an alert"
NOTICE_CLOSE_BOX, RESTART_BUTTON = (388, 39), (548, 263)


@pytest.fixture(scope="module")
def disk(make_disk):
    return make_disk({"Faulty": forth_application(ask("pause", first=200) + "\n" + ask("exit", first=11))})


class Mac:
    def __init__(self, guest, memory):
        self.guest, self.memory, self.hands, self.host = guest, memory, Hands(guest), guest.connect()

    def crash(self, launcher):
        if launcher == "NOW":
            self.host.command("launch", target="Macintosh HD:Faulty")
        else:
            self.host.command("front", target="Finder")
            self.hands.keys("command+shift+up", "command+o")
            self.hands.keys(*"fa", "command+o")
        self.guest.wait(lambda: "Faulty crashed with an error of type 11" in self.guest.log, 2)

    def bring_finder_forward(self):
        self.host.command("front", target="Finder")
        self.guest.sleep(0.1)

    @property
    def error_code(self):
        return self.memory.unpack("h", ERROR_CODE)[0]


@pytest.fixture
def start(native, disk, tmp_path):
    with contextlib.ExitStack() as running:

        def start(habits=""):
            guest = running.enter_context(native(disk, habits=habits, ram=tmp_path / "ram", full_screen=True))
            guest.run(0)
            with (tmp_path / "ram").open("r+b") as ram:
                return Mac(guest, GuestMemory(mmap.mmap(ram.fileno(), 0), 0, []))

        yield start


@pytest.mark.parametrize(
    ("habits", "launcher", "code", "has_alert"),
    [
        ("", "NOW", 11, True),
        ("no-error-code", "NOW", GREETING, True),
        ("launcher-told", "NOW", 11, False),
        ("launcher-told", "Finder", 11, True),
    ],
)
def test_the_signs_of_a_crash(start, habits, launcher, code, has_alert):
    mac = start(habits)
    mac.crash(launcher)
    mac.bring_finder_forward()
    assert (mac.error_code, ALERT in mac.guest.log) == (code, has_alert)


def test_a_slow_alert_comes_300_ms_after_the_finder_is_in_front(start):
    mac = start("slow-alert,german")
    mac.crash("NOW")
    mac.guest.sleep(1)
    mac.bring_finder_forward()
    assert ALERT not in mac.guest.log
    mac.guest.sleep(0.25)
    assert ALERT in mac.guest.log
    assert "Fehlers 11 unerwartet beendet" in Application(mac.host, "Finder").message()


def test_an_alert_can_stop_now_until_it_is_dismissed(start):
    mac = start("alert-stops-now")
    mac.crash("NOW")
    mac.bring_finder_forward()
    with pytest.raises(TimeoutError):
        mac.host.processes()
    mac.hands.keys("return")
    assert "processes" in mac.host.reply()


def test_a_notice_covers_the_desktop_until_its_close_box_is_clicked(start):
    mac = start("crash-notice")

    def desktop():
        mac.host.until(lambda: mac.memory.current == "Finder")
        windows = mac.memory.windows()
        assert list(windows) == ["Desktop"]
        return mac.memory.contents(mac.memory.long(windows["Desktop"] + 24))

    uncovered = desktop()
    mac.crash("Finder")
    mac.hands.keys("command+option+w", "return", "escape")
    mac.hands.click(500, 80)
    assert desktop() != uncovered
    mac.hands.click(*NOTICE_CLOSE_BOX)
    assert desktop() == uncovered


def test_a_notice_does_not_hold_up_shut_down(start):
    mac = start("crash-notice")
    mac.crash("NOW")
    mac.host.shut_down()
    mac.guest.wait(lambda: mac.guest.off, 2)
    assert "unmounted Macintosh HD" in mac.guest.log


def test_behind_a_bomb_only_ticks_and_the_pointer_go_on(start):
    mac = start("bomb")
    mac.crash("NOW")
    ticks = mac.memory.long(TICKS)
    with pytest.raises(TimeoutError):
        mac.host.processes()
    mac.hands.keys("command+tab", "return")
    mac.hands.click(100, 300)
    assert {mac.guest.sleep(0.02) or mac.memory.current for _ in range(20)} == {"Faulty"}
    assert (mac.error_code, mac.memory.unpack("2h", 0x830)) == (11, (300, 100))
    assert mac.memory.long(TICKS) > ticks
    with contextlib.suppress(TimeoutError):
        mac.hands.click(*RESTART_BUTTON)
    assert (mac.guest.off, mac.guest.log[-1]) == (True, "restarting without unmounting")
