"""Tonight's build is what gets tested."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
from macrig import ClassicFile, GuestError
from macrig.base.bundled import bundled
from macrig.classic import macbinary
from support import linux
from support.forms import APP, FORMS, folder_of, stuffed

APPLICATION = "System Folder:Startup Items:New Old World"
EXTENSION = "System Folder:Extensions:NOW Extension"
EMPTY = "def test_it(vm): pass"


@pytest.mark.long
def test_a_second_build_replaces_the_running_one(user):
    out = user.path / "tonight"
    subprocess.run(
        [sys.executable, bundled("fixtures/reference-guest/build.py"), "--label=tonight", f"--out={out}"],
        check=True,
    )
    build = json.loads((out / "build.json").read_text())
    expected = [
        "--rung=simple",
        "--expect-build",
        build["build"],
        "--expect-resident",
        build["residentFingerprint"],
    ]
    assert user.ladder(*expected).refused(1, "resident fingerprint is").cause == ("qualify", "wrong-build")

    installs = [
        "--install",
        f"tonight/New Old World=Macintosh HD:{APPLICATION}",
        "--install",
        f"tonight/NOW Extension={EXTENSION}",
    ]
    result = user.ladder(*expected, *installs).passed()
    assert result.rung["start"] == "warm"
    identity = result.rung["identity"]
    assert (identity["guest_build"], identity["resident_build"]) == (
        build["build"],
        build["residentFingerprint"],
    )
    receipt = (user.out / "simple/receipt.json").read_text()
    assert len(identity["installed"]) == 2 and all(
        item["sha256"] in receipt for item in identity["installed"]
    )


@pytest.mark.long
def test_a_changed_file_is_installed_again_with_both_forks(user):
    user.profile("with-app", '[[install]]\nfile = "App.bin"\nto = "Tests:Tonight:"')
    user.tests("""
        def test_it(vm):
            file = vm.shut_down().read("Macintosh HD:Tests:Tonight:My App")
            assert (file.type, file.resource) == ("APPL", Path("expected").read_bytes())
    """)
    for fork in (b"monday", b"tuesday"):
        (user.path / "vm-images/App.bin").write_bytes(
            macbinary.encode("My App", ClassicFile(b"", fork, "APPL", "Mine"))
        )
        (user.path / "expected").write_bytes(fork)
        assert user.pytest("--macrig-image=with-app", "--macrig-cold", "-s").passed().err == ""


def test_an_install_that_would_leave_the_old_build_in_place_fails(user):
    install = "--macrig-install=pyproject.toml=System Folder:Startup Item:New Old World"
    result = user.tests(EMPTY).pytest(install).refused(1, "Check its spelling")
    assert result.cause == ("install", "install-refused")


def test_files_that_missed_the_folder_that_now_shares_fail_the_test(user):
    user.profile("elsewhere", 'wire.share = "Macintosh HD:Applications"')
    user.tests("def test_it(now): pass")
    result = user.pytest("--macrig-image=elsewhere", "--macrig-install=test_it.py=App", "--macrig-cold")
    assert result.refused(1, 'Set share = "Macintosh HD" under [wire]').cause[1] == "install-refused"


@pytest.mark.long
def test_a_new_build_costs_one_boot_with_an_empty_cache(user, tmp_path):
    log, real = tmp_path / "starts", shutil.which("qemu-system-ppc")
    shim = user.write("bin/qemu-system-ppc", f'#!/bin/sh\necho "$*" >> "{log}"\nexec {real} "$@"\n')
    shim.chmod(0o755)
    user.cache, user.environment = tmp_path / "empty", {"PATH": f"{shim.parent}:{os.environ['PATH']}"}
    assert user.tests(EMPTY).pytest("--macrig-install=test_it.py=App").passed().rung["start"] == "warm"
    machines = [line for line in log.read_text().splitlines() if "mac99" in line]
    # A QEMU that is given -incoming only loads the state of the one that booted.
    assert sum("-incoming" not in line for line in machines) == 1


@pytest.mark.long
def test_a_night_on_a_disk_without_now_is_gated_and_bisected(user):
    def git(*words):
        identity = ["-c", "user.name=A", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *identity, *words], cwd=user.path, check=True, capture_output=True)

    def night(build):
        user.write("build/App", build)
        return user.pytest("--macrig-image=reference-plain", "--macrig-cold")

    user.write("contract.toml", bundled("fixtures/new-project/contract.toml").read_text())
    user.write(".gitignore", "build\nrun*\nreports\n__pycache__")
    user.tests("def test_it(vm): assert vm.shut_down().read('Macintosh HD:Applications:App').data == b'fine'")
    for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(*words)
    user.environment = {"MACRIG_INSTALL": "build/App=Applications:"}  # As the nightly workflow gives it.

    night("fine").passed()
    user.macrig("gate", user.out, "--contract", "contract.toml").refused(0, "Applications:App")
    night("broken").refused(1)
    user.macrig("gate", user.out, "--contract", "contract.toml").refused(1)
    builds = [user.write(f"build/{number}", text) for number, text in enumerate(["fine", "broken"])]
    user.macrig("bisect", user.out, "--builds", *builds).refused(0, "First bad build: 1")


@pytest.mark.long
def test_linux_reads_what_was_installed_on_its_second_disk(user, linux_images):
    note = user.write("Note", "tonight")
    with user.open_vm(linux.PROFILE, install={note: "Documents:New:"}, cold=True) as vm:
        linux.run(vm, "mount /dev/sdb2 /plus hfs")
        assert linux.run(vm, "cat /plus/New/Note") == "tonight"


@pytest.mark.long
def test_a_mark_installs_for_its_own_test_alone(user):
    user.write("data/Note.txt", "mine")
    user.tests("""
        @pytest.mark.macrig(install={"data/Note.txt": "Documents:"})
        def test_with(now): assert now.files.stat("Documents:Note.txt")["dataBytes"] == 4
        def test_without(now): assert now.files.stat("Documents:Note.txt") is None
    """)
    user.pytest().passed()


def test_an_archive_is_installed_whole_and_its_application_keeps_its_bundle_bit(user):
    game = {"App": replace(APP, flags=0x2100), "Data": {"Hidden": replace(APP, flags=0x4000)}, "Saves": {}}
    folder_of(user.path, {"Game.sit": stuffed({"Game": game})})
    with user.open_vm(install=f"{user.path}/Game.sit/=Macintosh HD:Games:", cold=True) as vm:
        disks = vm.shut_down()
        assert disks.names("Macintosh HD:Games:Game") == ["App", "Data", "Saves"]
        assert disks.read("Macintosh HD:Games:Game:App") == APP
        assert disks.read("Macintosh HD:Games:Game:Data:Hidden").flags == 0x4000


def test_half_of_a_build_does_not_replace_an_application(user):
    folder_of(user.path, FORMS["Retro68"]("App", APP) | {"App.ad": b""})
    installs = [f"{user.path}/{name}=App" for name in ("a.macbinary", "App.ad")]
    with pytest.raises(GuestError, match="has no resource fork"), user.open_vm(install=installs):
        pass


@pytest.mark.long
def test_the_ladder_says_that_an_archive_went_in_unopened(user):
    folder_of(user.path, {"App.sit": stuffed({"App": APP})})
    said = user.ladder("--rung=simple", "--cold", "--install=App.sit=Downloads:").passed().text
    assert said.count("give App.sit/NAME") == 1
