"""Warm starts: what is shared, what never is, and what happens when a saved state is bad."""

import json
import os
import shutil
from contextlib import ExitStack
from dataclasses import replace

import psutil
import pytest
from macrig import GateError
from macrig.cache.gc import collect
from macrig.cache.store import Cache
from macrig.profiles.profile import load_profile
from macrig.rig.disks.bases import find_bases
from macrig.rig.disks.warm_state import warm_key

FIRMWARE = "--macrig-image=firmware"
EMPTY = "def test_it(vm): pass"


@pytest.fixture
def alone(user, tmp_path):
    user.cache = tmp_path / "cache"
    return user.tests(EMPTY)


def stages(result):
    return [event["stage"] for event in result.events("stage")]


def test_nothing_that_one_test_did_is_visible_to_the_next(user):
    user.tests("""
        @pytest.mark.parametrize("n", range(2))
        def test_it(vm, now, n):
            assert now.projects() == {} and now.files.stat("Trace") is None
            assert [p["name"] for p in now.call("now_list_processes")["snapshot"]["processes"]].count("Hello") == 0
            now.files.put("Trace", "here")
            now.create_project("Hello", now.sample("hello")).stage()
            assert vm.serial.expect("macrig reference guest")
            assert vm.shut_down().read("Macintosh HD:Trace").data == b"here"
    """)
    assert [(rung["start"], rung["cleanup"]) for rung in user.pytest().passed().run["rungs"]] == [
        ("warm", "clean")
    ] * 2


def test_a_state_is_shared_across_runs_unless_cold_is_asked_for(alone):
    assert "boot" in stages(alone.pytest(FIRMWARE).passed())
    assert "boot" not in stages(alone.pytest(FIRMWARE).passed())
    result = alone.pytest(FIRMWARE, "--macrig-cold").passed()
    assert (result.rung["start"], "restore" in stages(result)) == ("cold", False)


@pytest.mark.parametrize("damage", ["flipped", "memory", "half-written"])
@pytest.mark.long
def test_a_damaged_state_is_rebuilt(alone, damage):
    alone.pytest(FIRMWARE).passed()
    (state,) = alone.cache.glob("v1/warm/*/state")
    if damage == "flipped":
        data = bytearray(state.read_bytes())
        data[len(data) // 2] ^= 1
        state.write_bytes(data)
    elif damage == "memory":
        with state.with_name("memory").open("r+b") as memory:
            memory.seek(100 << 20)  # A hole.
            memory.write(b"!")
    else:
        state.with_name("manifest.json").unlink()
    result = alone.pytest(FIRMWARE).passed()
    assert (result.rung["start"], "boot" in stages(result)) == ("warm", True)


@pytest.mark.long
def test_an_image_that_does_not_restore_boots_cold_and_says_so(alone, tmp_path):
    real = shutil.which("qemu-system-ppc")
    shim = (
        f'#!/bin/sh\ncase "$*" in *-incoming*) echo no restoring here >&2; exit 1;; esac\nexec {real} "$@"\n'
    )
    (path := alone.write("bin/qemu-system-ppc", shim)).chmod(0o755)
    alone.environment = {"PATH": f"{path.parent}:{os.environ['PATH']}"}
    for boots in (2, 1):
        result = alone.pytest(FIRMWARE).passed()
        assert (result.rung["start"], stages(result).count("boot")) == ("cold", boots)
        assert "no restoring here" in result.out


@pytest.mark.long
def test_a_restored_guest_that_is_another_is_not_used(alone):
    alone.pytest().passed()
    (manifest,) = alone.cache.glob("v1/warm/*/manifest.json")
    saved = json.loads(manifest.read_text())
    saved["identity"]["guest_build"] = "0" * 64
    manifest.write_text(json.dumps(saved))
    rung = alone.pytest().passed().rung
    assert (rung["start"], "was saved as" in rung["start_reason"]) == ("cold", True)


def test_the_key_covers_all_that_could_make_a_state_wrong(tmp_path):
    profile = load_profile("reference", tmp_path)
    with ExitStack() as holds:
        (base,) = find_bases(profile, Cache(), holds)
    machine = profile.settings.machine
    inputs = [
        (profile, [base], "qemu", []),
        (profile, [base], "another qemu", []),
        (profile, [replace(base, digests=["0" * 64])], "qemu", []),
        (profile, [base], "qemu", [{"path": "App", "sha256": "1"}]),
        (profile.changed(machine=replace(machine, memory=384)), [base], "qemu", []),
        (load_profile("reference", tmp_path, "dirty-shutdown"), [base], "qemu", []),
    ]
    assert len({warm_key(*each) for each in inputs}) == len(inputs)
    patient = profile.changed(deadlines=replace(profile.settings.deadlines, boot=999))
    assert warm_key(patient, [base], "qemu", []) == warm_key(*inputs[0])


@pytest.mark.long
def test_a_warm_state_that_changes_while_in_use_is_not_trusted(user, tmp_path):
    user.cache = tmp_path / "cache"
    user.tests("""
        from macrig.rig import emulated_mac

        def touch_up(name):
            (entry,) = Path(os.environ["MACRIG_CACHE"]).glob("v1/warm/*/manifest.json")
            with entry.with_name(name).open("ab") as file:
                file.write(b"more")

        @pytest.fixture
        def changed_after_its_check(monkeypatch):
            restore = emulated_mac.restore_state
            monkeypatch.setattr(emulated_mac, "restore_state", lambda *given: touch_up("state") or restore(*given))

        def test_first(vm): pass
        def test_restoring(changed_after_its_check, vm): pass
        def test_running(vm): touch_up("saved-0.qcow2")
    """)
    rungs = user.pytest().refused(1).rungs
    assert (rungs["test_restoring"]["outcome"], rungs["test_restoring"]["start"]) == ("passed", "cold")
    assert "changed while the machine ran" in rungs["test_running"]["failure"]["message"]


def test_a_flooded_serial_log_is_not_saved_for_every_later_machine(user, tmp_path):
    user.cache = tmp_path / "cache"
    user.profile("any", 'worker.pattern = "(?s)."', extends="firmware")
    user.tests("""
        import macrig.machine.serial_port
        macrig.machine.serial_port.MAX_LOG_BYTES = 1
        def test_it(vm): pass
    """)
    rung = user.pytest("--macrig-image=any").passed().rung
    assert rung["start"] == "cold"
    assert "flooded its serial port" in rung["start_reason"]


def test_memory_is_mapped_privately_and_counted_by_what_it_occupies(alone, monkeypatch):
    monkeypatch.setenv("MACRIG_CACHE", str(alone.cache))
    with alone.open_vm("firmware") as vm:
        (memory,) = alone.cache.glob("v1/warm/*/memory")
        assert [
            each.perms
            for each in psutil.Process(vm.pid).memory_maps(grouped=False)
            if each.path == str(memory)
        ] == ["rw-p"]
        vm.firmware.run("4000000 100000 ff fill")
        result = collect(Cache(), max_bytes=0, max_days=0)
        assert (result.removed, memory.stat().st_size, result.remaining_bytes < 64 << 20) == (
            0,
            512 << 20,
            True,
        )
    with alone.open_vm("firmware") as vm:
        assert vm.firmware.run("4000000 c@ .") == "0"
    with (
        pytest.raises(GateError, match="memory changed while the machine ran"),
        alone.open_vm("firmware"),
        memory.open("r+b") as file,
    ):
        file.write(b"!")


def test_a_copied_cache_is_read_again_and_used(alone):
    alone.pytest(FIRMWARE).passed()
    for path in alone.cache.glob("v1/warm/*/*"):
        os.utime(path)
    assert "boot" not in stages(alone.pytest(FIRMWARE).passed())
