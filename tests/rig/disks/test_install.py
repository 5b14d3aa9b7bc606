"""Tonight's build is what gets tested."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest
from macrig import ClassicFile, GuestError
from macrig.base.bundled import bundled
from macrig.classic import macbinary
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
    for installs_afresh in (True, False):
        result = user.ladder(*expected, *installs).passed()
        assert (user.out / "simple/install").exists() == installs_afresh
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


@pytest.mark.parametrize(
    ("install", "words"),
    [
        ("pyproject.toml=System Folder:Startup Item:New Old World", "Check its spelling"),
        ("absent=A", "Build it first"),
    ],
)
def test_an_install_that_would_leave_the_old_build_in_place_fails(user, install, words):
    result = user.tests(EMPTY).pytest(f"--macrig-install={install}").refused(1, words)
    assert result.cause[0] == "install"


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


def test_the_ladder_says_that_an_archive_went_in_unopened(user):
    folder_of(user.path, {"App.sit": stuffed({"App": APP})})
    said = user.ladder("--rung=simple", "--cold", "--install=App.sit=Downloads:").passed().text
    assert said.count("give App.sit/NAME") == 1
