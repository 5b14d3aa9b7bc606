"""Screenshots, and comparing the screen with an image."""

import pytest
from macrig import GuestTimeout, InputError
from macrig.evidence.events import read_events
from macrig.machine.screen import Screen
from PIL import Image
from support.linux import on_linux, run

firmware = pytest.mark.macrig(image="firmware")


def recorded(vm, kind):
    return [event for event in read_events(vm.evidence) if event["event"] == kind]


@firmware
def test_a_machine_with_no_screen_says_how_to_get_one(vm):
    with pytest.raises(InputError, match="screen = true"):
        vm.screen.capture()


def test_screen_matching(vm, tmp_path):
    screen = vm.screen.capture()
    assert Image.open(vm.screen.save("kept")).tobytes() == screen.tobytes()
    screen.save(tmp_path / "same.png")
    screen.crop((10, 0, 200, 20)).save(tmp_path / "part.png")
    screen.paste("red", (100, 100, 120, 120))
    screen.save(spotted := tmp_path / "spotted.png")

    vm.screen.wait_until_still(0.1)
    vm.screen.wait_for(tmp_path / "same.png", timeout=0)
    vm.screen.wait_for(tmp_path / "part.png", region=(10, 0, 200, 20), timeout=0)
    vm.screen.wait_for(spotted, region=(0, 0, 100, 100), timeout=0)
    vm.screen.wait_for(spotted, mask=[(100, 100, 120, 120)], timeout=0)
    vm.screen.wait_for(spotted, tolerance=0.01, timeout=0)
    with pytest.raises(GuestTimeout, match="400 of"):
        vm.screen.wait_for(spotted, tolerance=0.0001, timeout=0)
    (mismatch,) = recorded(vm, "screen-mismatch")
    assert Image.open(vm.evidence / mismatch["difference"]).getpixel((110, 110)) == (255, 0, 0)

    with pytest.raises(InputError, match="any screen would match"):
        vm.screen.wait_for(spotted, mask=[(0, 0, 9999, 9999)])
    with pytest.raises(InputError, match="--macrig-update-screens"):
        vm.screen.wait_for(tmp_path / "absent.png")


def test_a_screen_of_another_size_is_only_a_mismatch_and_is_kept_as_png(vm, tmp_path):
    vm.screen.capture().resize((1024, 768)).save(tmp_path / "large.png")
    with pytest.raises(GuestTimeout, match="the image is 1024x768"):
        vm.screen.wait_for(tmp_path / "large.png", timeout=0)
    vm.shut_down()
    with Image.open(next(vm.evidence.glob("*-ready.png"))) as picture:
        assert picture.format == "PNG"


def test_a_failed_screenshot_does_not_hide_the_error(user):
    user.tests("""
        def test_it(vm):
            vm._machine().camera._dump = Path("no such folder/screen.ppm")
            vm.serial.expect("never", timeout=0)
    """)
    result = user.pytest().refused(1, "no 'never' on the serial port")
    assert (result.cause, result.rung["failure"]["screenshot"]) == (("test", "timeout"), None)
    assert result.rung["cleanup"] == "clean"


def test_a_screenshot_that_cannot_be_written_is_named(user):
    user.tests("""
        def test_it(vm):
            vm._machine().camera.folder = vm.evidence / "gone"
            with pytest.raises(macrig.RigError, match="mine.png could not be written: No such file"):
                vm.screen.save("mine")
    """)
    result = user.pytest().passed()
    assert (
        "could not be written" in result.out
        and "could not be written" in (user.out / "summary.md").read_text()
    )


@on_linux
@pytest.mark.long
def test_only_the_compared_pixels_must_be_still(vm, tmp_path):
    run(vm, "print A line")
    run(vm, "cursor on")
    cursor, line = (0, 16, 16, 40), (0, 0, 200, 16)
    with pytest.raises(GuestTimeout, match="never still"):
        vm.screen.wait_until_still(timeout=2)
    vm.screen.wait_until_still(region=line)
    vm.screen.wait_until_still(mask=[cursor])

    recorder = Screen(vm._machine, tmp_path, lambda image: "when still")
    recorder.wait_for("line.png", region=line)
    recorder.wait_for("masked.png", mask=[cursor])
    (see_through := vm.screen.capture().convert("RGBA")).paste(0, cursor)
    see_through.save(tmp_path / "see-through.png")
    recorder.wait_for("see-through.png")


def test_text_and_pictures_are_found_on_the_reference_guest(vm, tmp_path):
    box = vm.screen.wait_for_text("Macintosh HD")
    assert vm.screen.text(box) == "Macintosh HD"
    assert "Trash" in vm.screen.text().splitlines()
    vm.screen.capture().crop(box).save(label := tmp_path / "label.png")
    assert vm.screen.find(label) == box

    with pytest.raises(GuestTimeout, match=r"(?s)The nearest is 'Macintosh HD'\. It read: .*Trash"):
        vm.screen.wait_for_text("Macintosh SE", timeout=0)
    for look, wanted in ((vm.screen.wait_for_text, "Macintosh HD"), (vm.screen.find, label)):
        with pytest.raises(GuestTimeout, match=r"not in the region \(0, 0, 300, 20\)"):
            look(wanted, region=(0, 0, 300, 20), timeout=0)
    with pytest.raises(InputError, match="does not hold the region"):
        vm.screen.text((0, 0, 5000, 20))
    with pytest.raises(InputError, match=r"\(left, top, right, bottom\)"):
        vm.screen.text((100, 100, 50, 20))


@on_linux
def test_text_is_read_on_linux(vm):
    run(vm, "print Copied 17 files to Backup")
    vm.screen.wait_for_text("Copied 17 files to Backup")


def test_without_the_extra_reading_says_how_to_get_it_and_all_else_works(user):
    user.write("conftest.py", "import sys; sys.modules.update(dict.fromkeys(['cv2', 'numpy', 'rapidocr']))")
    user.tests("""
        def test_it(vm):
            with pytest.raises(macrig.InputError, match=r'pip install ".*macrig\\[ocr\\]"'):
                vm.screen.text()
            vm.screen.wait_until_still(0.1)
            vm.serial.expect("never", timeout=0)
    """)
    result = user.pytest().refused(1, "no 'never' on the serial port", "screen unchanged")
    assert result.rung["cleanup"] == "clean"
