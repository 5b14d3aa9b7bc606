"""`vm.cdrom`: CDs that are put in and taken out while the machine runs."""

import re

import macrig
import pytest
from macrig.disk.pack import pack_disk
from macrig.evidence.events import read_events
from macrig.evidence.given_files import given_files
from macrig.profiles.hardware import Hardware
from macrig.profiles.settings import Disk, Settings
from macrig.rig.emulated_mac import _has_spare_drive
from macrig.toolbox.reader import reader_of
from support.habits import open_with_habits, with_habits

INSTALLER = r"""\ Shows a file of its own CD, and then waits to be quit.
: main
   s" Install CD:ReadMe" read-file 2drop alert
   s" Apple" add-menu  s" File" add-menu  [char] Q s" Quit" add-item command-key!
   begin  next-event nip  dup menu-event =  swap quit-event =  or until ;
"""


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "Install, é").mkdir()
    (folder / "ReadMe").write_text("hello")
    return folder


def volumes(vm):
    return reader_of(vm._machine()).volumes()[1:]


def front(vm):
    return [app.name for app in reader_of(vm._machine()).snapshot(5).apps if app.front]


def disc_in_drive(vm):
    return "inserted" in vm.qmp.execute("query-block")[1]


def test_a_cd_is_mounted_and_ejected_and_is_an_input(vm, folder):
    with pytest.raises(macrig.InputError, match="no CD to eject"):
        vm.cdrom.eject()
    vm.cdrom.insert(folder)
    assert volumes(vm) == ["Install, é"]
    for wrong, words in [(folder / "absent", "there is no"), ("", "takes the path"), (3, "takes the path")]:
        with pytest.raises(macrig.InputError, match=words):
            vm.cdrom.insert(wrong)
    with pytest.raises(macrig.InputError, match="timeout must be"):
        vm.cdrom.eject(timeout="3")
    assert volumes(vm) == ["Install, é"]

    vm.cdrom.eject()
    assert (volumes(vm), disc_in_drive(vm)) == ([], False)
    assert front(vm) == ["New Old World"]
    assert given_files(read_events(vm.evidence))[-1]["path"].endswith("/ReadMe")


@pytest.mark.long
def test_a_cd_lasts_through_a_checkpoint_a_read_and_a_restart(vm, folder, tmp_path):
    empty = vm.checkpoint()
    vm.cdrom.insert(folder)
    loaded = vm.checkpoint()
    assert vm.files.get("Install, é:ReadMe").data == b"hello"
    vm.rewind(empty)
    assert (volumes(vm), disc_in_drive(vm)) == ([], False)
    vm.rewind(loaded)
    vm.restart()
    assert volumes(vm) == ["Install, é"]

    pack_disk(tmp_path / "second.img", "Disc 2", {})
    vm.cdrom.insert(tmp_path / "second.img")
    assert volumes(vm) == ["Disc 2"]


def test_an_image_that_changes_in_the_drive_fails_the_test(user, tmp_path):
    pack_disk(image := tmp_path / "disc.img", "Disc", {})
    with pytest.raises(macrig.GuestError, match="has changed since it was inserted"), user.open_vm() as vm:
        vm.cdrom.insert(image)
        image.touch()


@pytest.mark.long
def test_a_mac_that_does_not_notice_a_new_cd_is_told_to_attach_it(user, folder):
    user.profile("blind", 'machine.prom_env.macrig-habits = "blind-to-new-cds"')
    with user.open_vm("blind", attach=folder, cold=True) as vm:
        assert volumes(vm) == ["Install, é"]
        with pytest.raises(macrig.GuestTimeout, match=re.escape(f'macrig(attach="{folder}")')) as raised:
            vm.cdrom.insert(folder, timeout=1.5)
        assert raised.value.category == "not-mounted"
        assert "inserted" not in vm.qmp.execute("query-block")[2]


@pytest.mark.long
def test_a_mac_whose_volumes_cannot_be_read_is_given_no_cd(user, folder):
    with open_with_habits(user, "opaque-memory", 'shutdown.route = "test"') as vm:
        with pytest.raises(macrig.GuestError, match=r"nothing would show that it had mounted.*attach="):
            vm.cdrom.insert(folder)
        assert not disc_in_drive(vm)
        vm.cut_power()


@pytest.mark.parametrize(
    ("count", "arguments", "has_one"),
    [
        (0, (), True),
        (2, (), True),
        (3, (), True),
        (4, (), False),
        (1, ("-cdrom", "a"), True),
        (2, ("-cdrom", "a"), False),
    ],
)
def test_the_spare_drive_takes_no_place_that_the_profile_may_use(count, arguments, has_one):
    settings = Settings(1, disks=(Disk(),) * count, machine=Hardware(arguments=arguments))
    assert _has_spare_drive(settings) is has_one


@pytest.mark.long
@pytest.mark.parametrize(
    ("habits", "answer"),
    [("", "mounts it, and the Finder"), ("blind-to-new-cds", "did not mount it in 20 s. Use attach")],
)
def test_image_qualify_says_whether_a_cd_is_mounted(user, habits, answer):
    user.macrig("image", "qualify", with_habits(user, habits)).refused(
        0, f"inserting a CD was tried: Mac OS {answer}"
    )


@pytest.mark.long
def test_a_program_runs_from_a_cd_which_stays_in_until_it_has_quit(vm, folder):
    macrig.ClassicFile(INSTALLER.encode(), type="APPL").save(folder / "Installer.bin")
    vm.cdrom.insert(folder.rename(folder.with_name("Install CD")))
    app = vm.launch("Install CD:Installer")
    assert app.dialog().text == "hello"
    with pytest.raises(macrig.Refused, match=r"Installer shows .* saying 'hello'"):
        vm.cdrom.eject(timeout=0.5)
    app.dialog().press("OK")
    with pytest.raises(macrig.Refused, match=r"the Finder says: .* in use"):
        vm.cdrom.eject()
    assert (volumes(vm), front(vm)) == (["Install CD"], ["Installer"])
    app.quit()
    vm.cdrom.eject()
    assert volumes(vm) == []
