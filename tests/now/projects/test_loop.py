"""The driver, against the built-in host and the reference guest."""

import pytest
from macrig import ClassicFile, GuestError, GuestTimeout, InputError, Refused, Sources
from PIL import Image


def saying(*texts):
    return {"Main.fth": ": main " + " ".join(f's" {text}" alert' for text in texts) + " ;"}


def test_the_source_decides_what_the_dialog_says(vm, now):
    screens = []
    for text in ("Café <b>one</b>", "Quite another"):
        app = (
            now.create_project("Hello", now.sample("hello").replacing("Hello from macrig", text))
            .stage()
            .build()
            .test()
        )
        dialog = app.dialog()
        assert (dialog.text, dialog.buttons) == (text, ["OK"])
        screens.append(Image.open(vm.screen.save("shown")).tobytes())
        with pytest.raises(GuestError, match=r"no enabled button 'Cancel'\. It has: 'OK'"):
            dialog.press("Cancel")
        dialog.press("OK")
        app.wait_for_exit()
    assert screens[0] != screens[1]


def test_a_press_survives_an_unrelated_change_but_never_lands_on_another_dialog(vm, now):
    app = now.create_project("Two", saying("First", "Second")).stage().build().test()
    first = app.dialog()
    (finder,) = (
        e["id"]
        for e in now.call("now_semantic_ui_find", {"query": "Finder"})["value"]["matches"]
        if e["kind"] == "process"
    )
    for process in (
        finder,
        first.act_arguments("OK")["entityID"].replace("window", "process").rpartition(":")[0],
    ):
        act = now.call("now_semantic_ui_act", {"gesture": "activate", "entityID": process})["operation"]
        now.call("now_semantic_ui_wait_for_settlement", {"operationID": act["id"]})
    first.press("OK")
    assert app.dialog().text == "Second"
    with pytest.raises(Refused, match="stale-reference"):
        first.press("OK")
    assert len(vm.wire.commands("ditemact")) == 1
    with pytest.raises(GuestTimeout, match="Two is still running"):
        app.wait_for_exit(timeout=0.05)


def test_dialogs_that_a_test_leaves_open_do_not_hold_up_the_shutdown(vm, now):
    now.create_project("Two", saying("First", "Second")).stage().build().test().dialog()
    assert vm.shut_down().exists("Macintosh HD:Projects")
    assert len(vm.wire.commands("ditemact")) == 2


def test_a_program_that_quits_without_a_dialog_is_not_waited_for(now):
    app = now.create_project("Mute", {"Main.fth": ": main  500 pause ;"}).stage().build().test()
    with pytest.raises(GuestError, match="Mute has quit without showing a dialog"):
        app.dialog(timeout=10_000)
    app.wait_for_exit()


def test_editing_adds_removes_and_keeps_forks(now, tmp_path):
    (tmp_path / "Main.fth").write_bytes("\ufeff: main ;\r\n".encode())
    (tmp_path / ".DS_Store").write_bytes(b"\xff\xfe\xfd")
    project = now.create_project("A name, with: é", tmp_path)
    assert project.read("Main.fth") == ClassicFile(b": main ;\r")

    project.edit({"Art/Icon": ClassicFile(b"d", b"r", "rsrc", "RSED"), "Notes": "a\nb"})
    project.edit({"Art/Icon": b"new", "Notes": None})
    assert project.read("Art/Icon") == ClassicFile(b"new", b"r", "rsrc", "RSED")
    project.edit({"Art/Icon": ClassicFile(b"plain")})
    assert project.read("Art/Icon") == ClassicFile(b"plain")
    assert b"Notes" not in project.read("Project.ckp").data
    assert project.stage().build().receipt.source_digest == project.digest


def test_bad_sources_are_named_and_nothing_is_made(now):
    for sources, words in [
        ({"Main.fth": "ok\n✓"}, "Main.fth, line 2: MacRoman has no '✓'"),
        ({"A.fth": "", "B.fth": ""}, "which file to compile"),
        ({"Main.fth": "", "Project.ckp": ""}, "written for you"),
        ({"Main.fth": 5}, "not int"),
    ]:
        with pytest.raises(InputError, match=words):
            now.create_project("Bad", sources)
    with pytest.raises(InputError, match="no source file contains"):
        Sources(saying("a")).replacing("absent", "b")
    assert now.projects() == {}


def test_a_guest_project_with_a_large_file_opens_in_the_ide(vm, now):
    sources = {
        **now.sample("hello"),
        "Data/Big": ClassicFile(bytes(range(256)) * 400, b"fork", "BINA", "????"),
    }
    project = now.import_project(now.create_guest_project("Big", sources))
    assert project.read("Data/Big") == sources["Data/Big"]
    assert len(vm.wire.commands("development-project")) == 1, "each further page hashes the whole tree again"
    project.open_in_ide()
    assert "CodeKitten" in [
        process["name"] for process in now.call("now_list_processes")["snapshot"]["processes"]
    ]


def test_a_build_that_outlasts_its_deadline_says_how_far_it_got(now):
    job = now.create_project("Slow", now.sample("slow")).stage().start_build()
    with pytest.raises(GuestTimeout, match=r"still running after 0 s, with 0 of 2 actions"):
        job.wait(timeout=0)
    job.cancel()


def test_another_jobs_result_is_never_taken_for_this_ones(now):
    project = now.create_project("Hello", now.sample("hello"))
    first = project.stage().start_build()
    first.wait()
    project.stage().build()
    with pytest.raises(GuestError, match="the build receipt names job"):
        first.wait()


def test_a_reply_lost_on_the_wire_is_recovered_after_the_redial(vm, now):
    candidate = now.create_project("Hello", now.sample("hello")).stage()
    vm.wire.hang_up_before_reply("development-stage")
    assert candidate.is_on_guest
    assert [args["action"] for args in vm.wire.commands("development-stage")][-2:] == ["status", "status"]


@pytest.mark.macrig(fault="late-reply")
@pytest.mark.long
def test_a_late_success_settles_as_success(vm, now):
    app = now.create_project("Hello", now.sample("hello")).stage().build().test()
    assert len(vm.wire.commands("development-test")) == 1
    app.dialog().press("OK")
    app.wait_for_exit()
