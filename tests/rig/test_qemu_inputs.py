"""Every file that QEMU reads is in the receipt, and in the key of the saved state."""

import hashlib
import json
import os
from pathlib import Path

import macrig
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig.base.bundled import bundled
from macrig.disk.reference import write_reference_disk
from macrig.profiles.arguments import names_read, refusal
from macrig.profiles.profile import SHIPPED, load_profile
from macrig.rig.emulated_mac import EmulatedMac

EXAMPLES = sorted(bundled("examples").glob("*/vm-images/*.toml"))


def digest(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


class Seen(Exception):
    pass


@pytest.mark.parametrize("image", [*SHIPPED, *EXAMPLES], ids=lambda image: Path(image).stem)
def test_the_files_that_qemu_has_open_are_those_of_the_receipt(user, request, monkeypatch, image):
    """A profile that waits for the user's disk gets the reference guest's. None needs to finish booting for this."""
    if "linux" in str(image):
        request.getfixturevalue("linux_images")
    for missing in load_profile(str(image), user.path).missing_disks:
        missing.parent.mkdir(exist_ok=True)
        write_reference_disk(missing)
    launch, held = EmulatedMac._launch, {}

    def look(mac, date):
        machine = launch(mac, date)
        roms = machine.qemu.wait(machine.qemu.human("info roms"))
        for file in psutil.Process(machine.qemu.pid).open_files():
            if not Path(file.path).is_relative_to(user.out):  # Its log.
                held[file.path] = file.mode
        overlays = {os.path.realpath(path) for path in mac.disks.overlays.values()}
        assert {path for path, mode in held.items() if mode != "r"} == overlays
        loaded = [line.split('name="')[1].split(" ELF")[0] for line in roms.splitlines() if " ELF " in line]
        assert loaded
        raise Seen({digest(path) for path in held.keys() - overlays}, set(map(digest, loaded)))

    monkeypatch.setattr(EmulatedMac, "_launch", look)
    with pytest.raises(Seen) as seen, user.open_vm(image, cold=True):
        pass
    facts = json.loads((user.out / "vm/receipt.json").read_text())["provenance"]
    assert seen.value.args[0] == {each for disk in facts["disks"] for each in disk["sha256"]}
    assert seen.value.args[1] <= {file["sha256"] for file in facts["firmware"]}


@pytest.mark.parametrize(
    "setting",
    [
        'machine.arguments = ["-device", "loader,file=vm-images/a,,b.bin,addr=0x2000000"]',
        'machine.kernel = "a,b.bin"',
    ],
    ids=["loader", "kernel"],
)
@pytest.mark.long
def test_a_changed_file_gets_a_new_state_and_its_digest_in_the_receipt(user, monkeypatch, setting):
    monkeypatch.chdir(user.path)
    user.profile(
        "loads",
        f'{setting}\nmachine.prom_env."auto-boot?" = "false"\nworker.pattern = "OpenBIOS"',
        extends="firmware",
    )
    keys = set()
    for contents in ("monday", "friday"):
        file = user.write("vm-images/a,b.bin", contents * 100)
        with user.open_vm("loads") as vm:
            dump = vm.qmp.execute(
                "human-monitor-command",
                {"command-line": f"xp /1xb {0x2000000 if 'loader' in setting else 0x1000000}"},
            )
            assert dump.split()[-1] == hex(ord(contents[0]))
        keys.add(user.result.events("start")[-1]["key"])
        assert user.result.rung["identity"]["files"] == [{"name": "a,b.bin", "sha256": digest(file)}]
    assert len(keys) == 2


def test_a_file_that_changes_under_the_machine_is_no_proof(user):
    file = user.write("data.bin", "monday")
    loader = json.dumps(f"loader,file={str(file).replace(',', ',,')},addr=0x2000000")
    user.profile("loads", f'machine.arguments = ["-device", {loader}]', extends="firmware")
    with (
        pytest.raises(macrig.GateError, match="changed while the machine ran"),
        user.open_vm("loads", cold=True),
    ):
        file.write_text("friday!")


@pytest.mark.parametrize(
    "words",
    [
        ["-drive", "file=dirty.img,format=raw"],
        ["--drive", "file=dirty.img,if=none,id=usb"],
        ["-hdb", "dirty.img"],
        ["-blockdev", '{"driver": "file", "filename": "dirty.img", "node-name": "n"}'],
        ["-drive", "file=fat:rw:folder,readonly=on"],
        ["-netdev", "user,id=two,tftp=folder"],
    ],
    ids=lambda words: words[0],
)
def test_a_disk_that_the_gate_would_not_see_is_refused(user, words):
    user.profile("extra", f"machine.arguments = {json.dumps(words)}")
    with pytest.raises(macrig.InputError, match=r"under \[\[disks\]\]"), user.open_vm("extra"):
        pass
    assert not user.out.exists()


def test_a_read_only_drive_is_allowed_and_an_output_is_no_input():
    words = ["-drive", "file=a.iso,media=cdrom", "-D", "log", "-object", "filter-dump,id=d,file=net.pcap"]
    names = {name for _, name in names_read(words)}
    assert (refusal(words), "a.iso" in names, {"log", "net.pcap"} & names) == (None, True, set())


@given(st.text(st.sampled_from("ab,= -{"), min_size=1).filter(lambda name: name[0] != ","))
def test_any_name_is_found_as_qemu_would_read_it(name):
    words = ["-device", f"loader,addr=0,file={name.replace(',', ',,')}"]
    assert ("device", name) in names_read(words)
