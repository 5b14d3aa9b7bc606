"""Launching and opening through the Finder, which selects whichever name is nearest to what is typed."""

import json
import time
from dataclasses import replace

import pytest
from macrig import ClassicFile, GuestError, InputError, Refused, expect
from macrig.classic import macbinary
from macrig.classic.files import product_digest
from macrig.disk.reference import reference_files
from macrig.machine.keyboard import press_chord
from macrig.toolbox import finder
from macrig.toolbox.reader import reader_of

NOTES = reference_files()["Applications:Notes"]
INVISIBLE = 0x4000


def saying(words, **facts):
    """Make a program that shows `words` in an alert."""
    return ClassicFile(f'\\ Test\n: main s" {words}" alert ;'.encode(), type="APPL", creator="SAYS", **facts)


def note(text, creator="NOTE"):
    return ClassicFile(text.encode(), type="TEXT", creator=creator)


SIMILAR = ("Tool", "Tool 2", "Tools", "Too", "Éclair Ω™", "A name of thirty-one characters")
FILES = {
    **{f"Kit:{name}": saying(f"I am {number}") for number, name in enumerate(SIMILAR)},
    "Kit:Kit:Kit:Tool": saying("I am deep"),
    "Kit:Hidden": saying("I am hidden", flags=INVISIBLE),
    "Kit:Resume": saying("I am plain"),
    "Kit:Résumé": saying("I am French"),
    "Papers:Letter": note("Dear Clarus"),
    "Papers:Letter 2": note("Dear Moof"),
    "Papers:Orphan": note("Nobody reads me", creator="NONE"),
}


def install(user, image, habits="", key_seconds=0):
    """Write a profile that installs FILES, and return its name."""
    lines = [f'machine.prom_env.macrig-habits = "{habits}"\n'] if habits else []
    lines.append(f"machine.key_seconds = {key_seconds}\n")
    for number, (path, file) in enumerate(FILES.items()):
        user.write(f"{number}.bin", "").write_bytes(macbinary.encode(path.rpartition(":")[2], file))
        lines.append(f'[[install]]\nfile = "../{number}.bin"\nto = "{path}"\n')
    return user.profile("stocked", "".join(lines), extends=image)


def what_it_says(vm, program):
    app = vm.launch(program)
    text = (dialog := app.dialog()).text
    dialog.press("OK")
    app.wait_for_exit()
    return text


@pytest.mark.long
def test_what_the_finder_could_not_open_is_refused_before_any_key(user):
    with user.open_vm(install(user, "reference-plain")) as vm:
        for path, kind, words in (
            ("Kit:Hidden", GuestError, "'Macintosh HD:Kit:Hidden' is invisible"),
            ("Kit:Résumé", GuestError, "'Résumé' and 'Resume' are both in"),
            ("Tool", GuestError, "2 applications called 'Tool'.*'Macintosh HD:Kit:Kit:Kit:Tool'"),
            ("Kit:Kit", GuestError, r"is a folder. It holds \['Kit'\]"),
            ("Papers:Letter", GuestError, "only an application"),
            ("Kit:Tol", GuestError, "no file 'Kit:Tol'. The nearest name is 'Tool'"),
            (":", InputError, "names no file"),
            (str(user.path / "0.bin"), InputError, "is not a path in the guest.*Give it as Path"),
        ):
            with pytest.raises(kind, match=words):
                vm.launch(path)
        assert '"keys"' not in (vm.evidence / "events.jsonl").read_text()
        assert what_it_says(vm, user.path / "1.bin") == "I am 1"


@pytest.mark.long
@pytest.mark.parametrize(("habits", "key_seconds"), [("no-now", 0.03), ("no-now,german,no-desktop-key", 0)])
def test_each_of_several_similar_names_is_the_one_that_opens(user, habits, key_seconds):
    with user.open_vm(install(user, "reference-plain", habits, key_seconds)) as vm:
        for number, name in enumerate(SIMILAR):
            assert what_it_says(vm, f"Kit:{name}") == f"I am {number}"
        assert what_it_says(vm, "macintosh hd:KIT:Kit:Kit:tool") == "I am deep"
        assert what_it_says(vm, "E\u0301clair Ω™") == "I am 4"

        app = vm.launch("Notes")
        app.open("Papers:Letter")
        expect(app.window("Letter")).to_have_text("Dear Clarus")
        app.open("Papers:Letter 2")
        expect(app.window("Letter 2")).to_have_text("Dear Moof")
        with pytest.raises(
            InputError, match="has the creator 'NONE', so the Finder would not open it in Notes"
        ):
            app.open("Papers:Orphan")
        vm.launch("Notes").window("Letter").close()  # It is running already.


@pytest.mark.long
def test_what_opens_in_place_of_a_file_that_has_gone_is_named(user, monkeypatch):
    """NOW only changes the disk here, behind the back of the catalog that was read at boot."""
    with user.open_vm(install(user, "reference")) as vm:
        files, app = vm.now.files, vm.launch("Notes")
        files.trash("Papers:Letter")
        with pytest.raises(GuestError, match="'Macintosh HD:Papers:Letter' is no longer there"):
            app.open("Papers:Letter")
        app.window("Letter 2").close()
        files.put("Papers:Lettér 2", note("Cher Moof"))
        files.trash("Papers:Letter 2")
        files.put("Papers:Letter 2", note("\0"))
        with pytest.raises(GuestError, match="cannot tell them apart"):
            app.open("Papers:Letter 2")
        app.window("").button("OK").press()

        files.trash("Kit:Tool")
        with pytest.raises(Refused, match="the Finder opened Tool 2 instead"):
            vm.launch("Kit:Tool")
        (other := vm.application("Tool 2")).dialog().press("OK")
        other.wait_for_exit()

        files.trash("Kit:Kit:Kit")
        files.make_folder("Kit:Kit:Kitchen")
        files.put("Kit:Kit:Kitchen:Tool", saying("I am in the kitchen"))
        with pytest.raises(Refused, match=r"the Finder opened .*Kitchen.* instead"):
            vm.launch("Kit:Kit:Kit:Tool")
        assert what_it_says(vm, "kit:kit:kitchen:TOOL") == "I am in the kitchen"

        # A namesake that is running must not pass for the program that the Finder could not open.
        def press_and_see_notes_take_a_turn(machine, chord):
            press_chord(machine, chord)
            reader_of(machine).names_seen.add("Notes")

        monkeypatch.setattr(finder, "press_chord", press_and_see_notes_take_a_turn)
        files.trash("Applications:Notes")
        files.put("Applications:Notes 2", note("Nobody reads me", creator="NONE"))
        with pytest.raises(Refused, match=r"the Finder says: .*“Notes 2” could not be opened"):
            vm.launch("Applications:Notes")
        with pytest.raises(Refused, match=r"the Finder shows .*could not be opened"):
            vm.launch("Kit:Tools")
        vm.application("Finder").dialog().press("OK")


@pytest.mark.long
def test_a_name_that_was_typed_with_a_pause_is_typed_again(user, monkeypatch):
    """After a second with no key, the Finder takes " 2" for a new name."""
    type_text, pauses = finder.type_text, [1.2]

    def type_late(machine, text):
        if text == " 2" and pauses:
            time.sleep(pauses.pop())
        type_text(machine, text)

    monkeypatch.setattr(finder, "type_text", type_late)
    with user.open_vm(install(user, "reference-plain")) as vm:
        assert what_it_says(vm, "Kit:Tool 2") == "I am 1"
    assert not pauses


@pytest.mark.long
def test_a_name_does_not_run_into_what_was_just_typed_on_the_desktop(user):
    with user.open_vm(install(user, "reference-plain")) as vm:
        vm.keyboard.type("t")
        assert what_it_says(vm, "Kit:Tool") == "I am 0"
        vm.cdrom.insert(user.write("Photos/Read Me.txt", "hello").parent)  # More letters would select Trash.
        vm.cdrom.eject()
        point = vm.checkpoint()
        assert what_it_says(vm, "Kit:Tool") == "I am 0"
        vm.rewind(point)
        assert what_it_says(vm, "Kit:Tool") == "I am 0"


@pytest.mark.long
def test_a_path_can_begin_with_another_volume(user):
    user.write("Disc/Tool.bin", "").write_bytes(macbinary.encode("Tool", saying("I am on a CD")))
    with user.open_vm("reference-plain", attach=user.path / "Disc") as vm:
        assert what_it_says(vm, "Disc:Tool") == "I am on a CD"


@pytest.mark.long
def test_a_build_that_is_not_installed_gives_a_line_that_mends_the_test(user):
    builds = {
        "old": replace(NOTES, data=NOTES.data + b"\n"),
        "new": replace(NOTES, data=NOTES.data + b"\n\n"),
    }
    for folder, file in builds.items():
        user.write(f"{folder}/My App.bin", "").write_bytes(macbinary.encode("My App", file))
    test = """
        import pytest
        from pathlib import Path

        @pytest.mark.macrig(image="reference-plain", install="../old/My App.bin=Applications:")
        {}
        def test_it(vm):
            assert vm.launch(Path("new/My App.bin")).quit()
    """
    # The mark's build replaces the one of the same name that the run installs.
    flag = "--macrig-install=new/My App.bin=Applications:"
    user.write("tests/test_it.py", test.format(""))
    message = user.pytest(flag).refused(1, "../new/My App.bin is not installed").rung["failure"]["message"]
    user.write("tests/test_it.py", test.format(message.splitlines()[1]))
    result = user.pytest().passed()
    receipt = json.loads((user.out / result.rung["folder"] / "receipt.json").read_text())
    assert product_digest(builds["new"]) in json.dumps(receipt)
    assert "new/My App.bin" in json.dumps(receipt)
