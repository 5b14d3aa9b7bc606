"""Filming real machines: what the film shows, which tests keep it, and that it harms nothing."""

import errno
import os
import re
import shutil
import signal
import stat
import statistics
import threading
import time
from collections import deque
from unittest import mock

import macrig
import psutil
import pytest
from macrig.evidence.film import Film
from macrig.machine.screenshots import Camera
from PIL import Image
from support import linux
from support.films import frames_of, index_of
from support.processes import until

# The firmware's prompt stays on the serial port, and the screen shows only what a test draws there.
CANVAS = 'machine = { screen = true, arguments = ["-nographic"] }'


@pytest.fixture
def canvas(user):
    return user.profile("canvas", CANVAS, "firmware")


@pytest.fixture
def filmed(monkeypatch):
    """`filmed(vm)` waits until the film has caught up with the screen, and returns that screen."""
    latest, add = deque(maxlen=1), Film.add

    def spy(film, screen, size, boxes):
        add(film, screen, size, boxes)
        latest.append(Image.frombytes("RGB", size, bytes(screen), "raw", "BGRX"))

    def wait(vm):
        shown = until(lambda: (screen := vm.screen.capture()) in list(latest) and screen, 20)
        assert shown, "the film never showed the screen"
        return shown

    monkeypatch.setattr(Film, "add", spy)
    return wait


def set_mode(vm, width, height, depth):
    """Program the video card, as a guest's driver does."""
    registers = [(4, 0), (1, width), (2, height), (3, depth), (4, 0x41)]
    for index, value in registers:
        vm.firmware.run(f"{index:x} 1ce iow! {value:x} 1d0 iow!")
    vm.firmware.run("20 3c0 ioc!")


def paint(vm, byte, start=0, length=0x20000):
    vm.firmware.run(f"{0x81000000 + start:x} {length:x} {byte:x} fill")


def shows_in_order(folder, screens):
    frames = iter(frames_of(folder).values())
    return all(screen in frames for screen in screens)


@pytest.mark.parametrize("each_qemu", ["system", pytest.param("10", marks=pytest.mark.long)], indirect=True)
def test_the_film_goes_on_through_resolutions_a_rewind_a_power_cut_and_a_restart(
    user, canvas, filmed, each_qemu
):
    screens = []
    with user.open_vm(canvas, film="always") as vm:
        for number, mode in enumerate([(800, 600, 32), (1000, 700, 32), (832, 624, 16), (640, 480, 15)], 1):
            set_mode(vm, *mode)
            paint(vm, 0x30 * number, 0x4000 * number)
            screens.append(filmed(vm))
        point = vm.checkpoint()
        paint(vm, 0x77)
        screens.append(filmed(vm))
        vm.rewind(point)
        screens.append(filmed(vm))
        vm.cut_power()
        vm.restart()
        set_mode(vm, 1024, 768, 32)
        paint(vm, 0xEE)
        screens.append(filmed(vm))
    assert len({screen.tobytes() for screen in screens}) == 6 and screens[3] == screens[5]
    assert shows_in_order(user.out / "vm", screens)
    assert [gap["why"] for gap in index_of(user.out / "vm")["gaps"]][-4:] == ["off"] * 4
    assert user.result.events("warning") == []
    assert not [event for event in user.result.events("qemu-event") if "VNC" in event["name"]]
    assert "vnc" not in "".join(log.read_text() for log in user.out.glob("vm/qemu*.log"))


@pytest.mark.long
def test_the_film_of_linux(user, filmed, linux_images, each_qemu):
    def say(words):
        linux.run(vm, "cursor off")
        linux.run(vm, f"print {words}")
        return filmed(vm)

    with user.open_vm(linux.PROFILE, film="always") as vm:
        screens, point = [say("one")], vm.checkpoint()
        screens.append(say("two"))
        vm.rewind(point)
        screens.append(filmed(vm))
        vm.restart()
        screens.append(say("three"))
    assert screens[0] == screens[2] != screens[1] != screens[3]
    assert shows_in_order(user.out / "vm", screens)


TESTS = """
pytestmark = pytest.mark.macrig(image="canvas")

def draw(vm):
    vm.screen.wait_until_still(0.3)

@pytest.fixture
def fails_last():
    yield
    raise ValueError

def test_passes(vm): draw(vm)
def test_fails(vm): draw(vm); assert 0
def test_fails_after_the_disk_check(fails_last, vm): draw(vm)
def test_skips(vm): draw(vm); pytest.skip()
"""


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        ([], ["test_fails", "test_fails_after_the_disk_check"]),
        pytest.param(["--macrig-film=never"], [], marks=pytest.mark.long),
        pytest.param(["--macrig-film=always", "-k", "passes"], ["test_passes"], marks=pytest.mark.long),
        pytest.param(
            ["-n1", "-k", "passes or disk"], ["test_fails_after_the_disk_check"], marks=pytest.mark.long
        ),
    ],
    ids=["default", "never", "always", "xdist"],
)
def test_which_tests_keep_a_film(user, canvas, flags, kept):
    user.tests(TESTS).pytest(*flags)
    assert sorted(film.parent.name for film in user.out.glob("*/film")) == kept
    assert user.macrig("verify", user.out).status == 0
    if kept:
        (user.out / kept[0] / "film/1.png").write_bytes(b"")
        user.macrig("verify", user.out).refused(1, "film/1.png")


@pytest.mark.long
def test_a_failed_try_a_failed_preparation_and_an_interrupted_test_keep_their_films(user, canvas):
    user.tests("""
        def draw(vm): vm.screen.wait_until_still(0.3)
        def broken(vm): draw(vm); assert 0
        tries = iter([False, True])

        @pytest.mark.flaky(retries=1)
        def test_retried(vm): draw(vm); assert next(tries)
        @pytest.mark.macrig(prepare=broken)
        def test_prepared(vm): pass
        def test_interrupted(vm): draw(vm); raise KeyboardInterrupt
    """).environment["PYTEST_ADDOPTS"] = "-p no:rerunfailures"
    user.pytest("--macrig-image=canvas")
    kept = sorted(str(film.parent.relative_to(user.out)) for film in user.out.rglob("film"))
    assert kept == ["test_interrupted", "test_prepared/prepare", "test_retried/try-1"]


def test_a_wrong_choice_is_refused(user):
    user.tests("def test_it(vm): pass").pytest("--macrig-film=sometimes").refused(4, "film", "always")


def test_nobody_else_can_reach_the_screen_and_nothing_is_left(user, canvas, filmed):
    def held():
        return [thread for thread in threading.enumerate() if thread.name == "macrig-film"]

    with pytest.raises(macrig.RigError, match="SIGKILL"), user.open_vm(canvas) as vm:
        filmed(vm)
        sockets = vm._machine().places.sockets
        assert stat.S_IMODE(sockets.stat().st_mode) == 0o700 and not (sockets / "film").exists()
        assert psutil.Process(vm.pid).net_connections("inet") == []
        (thread,) = held()
        os.kill(vm.pid, signal.SIGKILL)
        vm.firmware.run("1 .")
    assert not thread.is_alive() and not sockets.exists()
    assert frames_of(user.out / "vm")


@pytest.mark.long
def test_many_machines_leave_no_thread_or_descriptor(user, canvas, filmed):
    def held():
        return psutil.Process().num_fds(), [each.name for each in threading.enumerate()].count("macrig-film")

    with user.open_vm(canvas) as vm:
        vm.rewind(point := vm.checkpoint())
        before = held()
        for _ in range(10):
            vm.rewind(point)
        assert until(lambda: held() <= before, 5) and before[1] == 1


@pytest.mark.long
def test_a_still_screen_costs_no_frame_or_screenshot_but_qemu_stays_ready_for_a_change(
    user, filmed, each_qemu
):
    traced = CANVAS.replace('"-nographic"', '"-nographic", "-trace", "console_refresh"')
    with user.open_vm(user.profile("traced", traced, "firmware")) as vm:
        filmed(vm)
        start = len((log := vm.evidence / "qemu.log").read_text())
        with (
            mock.patch.object(Camera, "frame", autospec=True, side_effect=Camera.frame) as screenshots,
            mock.patch.object(Film, "add") as frames,
        ):
            time.sleep(6)
        milliseconds = re.findall(r"interval (\d+) ms", log.read_text()[start:])
    assert frames.call_count == 0 and screenshots.call_count <= 2
    assert statistics.median(map(int, milliseconds)) < 200  # How long QEMU means to wait for its next look.


@pytest.mark.parametrize("broken", ["add", "save"])
def test_a_film_that_fails_only_warns(user, canvas, monkeypatch, broken):
    monkeypatch.setattr(Film, broken, fails := mock.Mock(side_effect=OSError(errno.ENOSPC, "No space")))
    with user.open_vm(canvas, film="always") as vm:
        assert broken == "save" or until(lambda: fails.called)
        assert vm.firmware.run("2 3 + .") == "5"
    (warning,) = user.result.passed().rung["warnings"]
    assert "the film" in warning and "No space" in warning
    assert not (user.out / "vm/film").exists()


@pytest.mark.long
def test_a_qemu_without_vnc_runs_unfilmed(user):
    program = user.write(
        "qemu",
        f"""\
        #!/bin/sh
        case "$*" in *" -vnc "*) echo "-vnc: invalid option" >&2; exit 1;; esac
        exec {shutil.which("qemu-system-ppc")} "$@"
        """,
    )
    program.chmod(0o755)
    user.profile(
        "bare",
        f'machine = {{ screen = true, arguments = ["-nographic"], program = "{program}" }}',
        "firmware",
    )
    with user.open_vm("bare", film="always") as vm:
        assert vm.screen.capture().size == (640, 480)
    (warning,) = user.result.passed().rung["warnings"]
    assert "-vnc: invalid option" in warning
