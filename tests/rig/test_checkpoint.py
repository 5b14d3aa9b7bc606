"""`vm.checkpoint` and `vm.rewind`."""

import macrig
import pytest
from macrig.disk.chain import image_chain
from support.linux import PROFILE, on_linux, run
from support.processes import until


def test_memory_disks_and_the_hosts_store_go_back_any_number_of_times(vm, now):
    now.files.put("Before", "1")
    project = now.create_project("Kept", now.sample("hello"))
    point, revision = vm.checkpoint(), project.revision
    for _ in range(2):
        now.files.put("After", "2")
        now.create_project("Lost", now.sample("hello"))
        project.edit({"Main.fth": project.read("Main.fth").data.decode() + "\r"})
        project.stage().build().test().dialog()
        vm.rewind(point)
        assert ({"Before", "After"} & set(now.files.names()), project.revision) == ({"Before"}, revision)
        assert list(now.projects().values()) == ["Kept"]
        assert "Kept" not in [
            each["name"] for each in now.call("now_list_processes")["snapshot"]["processes"]
        ]


@on_linux
@pytest.mark.long
def test_between_several_points_on_linux(vm):
    points = []
    for number in range(3):
        run(vm, f"write /hd/Note {number}")
        run(vm, f"fill {number + 1}")
        points.append((vm.checkpoint(), str(number), run(vm, "sum")))
    for point, note, memory in (points[0], points[2], points[1]):
        vm.rewind(point)
        assert (run(vm, "cat /hd/Note"), run(vm, "sum")) == (note, memory)  # Not an answer from before.
    assert len(image_chain(vm._mac.disks.overlays[0])) == 3
    assert vm.shut_down().read("Linux HD:Note").data == b"1"
    vm.rewind(points[0][0])
    assert run(vm, "cat /hd/Note") == "0"
    assert "[macrig: rewound to checkpoint 3]" in (vm.evidence / "serial.log").read_text("mac_roman")


def test_a_dirty_power_off_that_went_unnoticed_is_not_rewound_away(user, linux_images):
    with pytest.raises(macrig.GateError), user.open_vm(PROFILE) as vm:
        point = vm.checkpoint()
        vm.serial.send("off-dirty\n")
        vm._machine().qemu.wait_for_exit(60)
        for _ in range(2):
            with pytest.raises(macrig.GateError, match="was not unmounted"):
                vm.rewind(point)
    assert (user.result.rung["cleanup"], user.result.events("rewind")) == ("dirty", [])


def test_a_reset_is_raised_once_and_can_then_be_rewound(user):
    with pytest.raises(macrig.GuestError, match="reset the machine"), user.open_vm("firmware") as vm:
        point = vm.checkpoint()
        vm.serial.send("reset-all\r")
        vm._machine().qemu.wait_for_exit(60)
        vm._machine().screenshot("which tells nobody")
        with pytest.raises(macrig.GuestError, match="reset the machine"):
            vm.rewind(point)
        vm.rewind(point)
        total = vm.firmware.run("2 3 + .")
    assert total == "5"


def test_only_its_own_untouched_checkpoints(user):
    with macrig.open_vm("firmware", root=user.path) as other:
        foreign = other.checkpoint()
    with pytest.raises(macrig.RigError, match="has been changed"), user.open_vm("firmware") as vm:
        point = vm.checkpoint()
        with pytest.raises(macrig.InputError, match="this machine's"):
            vm.rewind(foreign)
        with (point._state.folder / "state").open("ab") as file:
            file.write(b"!")
        vm.rewind(point)


@pytest.mark.parametrize("then", ["rewind", "checkpoint", "restarting"])
def test_a_crash_that_went_unnoticed_is_raised_first(vm, now, then):
    app = now.launch("Applications:Notes")
    point = vm.checkpoint()
    app.menu("Debug", "Crash on Quit")
    now.command("quit", target="Notes")
    assert until(lambda: "Notes" not in str(now.call("now_list_processes")["snapshot"]["processes"]))
    steps = {"rewind": lambda: vm.rewind(point), "checkpoint": vm.checkpoint}
    with pytest.raises(macrig.Crashed, match="type 1"):
        steps.get(then, vm.restarting(1).__enter__)()
    vm.rewind(point)
    macrig.expect(app.window("Welcome")).to_be_visible()
