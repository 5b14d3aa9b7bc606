"""Habits that NOW's source gives the real guest, each staged as a fault of the reference guest."""

import struct

import pytest
from macrig import BuildFailed, ClassicFile, Refused
from macrig.evidence.events import read_events
from macrig.now.projects.build_log import MAX_CHARACTERS, bounded

FORK = struct.pack(">4I", 256, 256, 0, 30).ljust(256, b"\0") + bytes(range(30))


def events(vm, kind):
    return [event for event in read_events(vm.evidence) if event["event"] == kind]


@pytest.mark.macrig(fault="fork-scribble")
@pytest.mark.long
def test_a_fork_whose_reserved_area_mac_os_overwrote_is_staged_built_and_promoted(vm, now):
    project = now.import_project(now.create_guest_project("Forks", now.sample("hello")))
    for number in (1, 2):
        project.edit({"Icon": ClassicFile(b"%d" % number, FORK)})
        digest, candidate = project.digest, project.stage()
        assert candidate.project_digest == digest != candidate.digest
        assert candidate.build().receipt.source_digest == candidate.digest
        candidate.promote()
    staged = [event["facts"] for event in events(vm, "receipt") if event["operation"] == "stage"]
    assert [facts["Reserved area differs"] for facts in staged] == ["Icon", "Icon"]


def test_any_other_difference_in_a_staged_file_is_refused_by_its_name(now):
    project = now.create_project(
        "Flags", {**now.sample("hello"), "Icon": ClassicFile(b"", FORK, flags=0x2000)}
    )
    with pytest.raises(Refused, match="The guest's copy of 'Icon' is not what was sent"):
        project.stage()


@pytest.mark.parametrize("fixture", ["now", "vm"])
@pytest.mark.long
def test_a_guest_with_mirroring_off_is_told_the_remedy(user, fixture):
    user.profile("off", 'machine.prom_env.macrig-fault = "mirror-off"\ndeadlines.shutdown = 1')
    result = user.tests(f"def test_it({fixture}): pass").pytest("--macrig-image=off", "--macrig-cold")
    result.refused(1, "Allow this Mac to be mirrored")
    assert result.cause[0] == {"now": "qualify", "vm": "shutdown"}[fixture]


@pytest.mark.macrig(fault="busy-finder")
@pytest.mark.long
def test_shut_down_is_tried_until_a_busy_finder_takes_it(vm):
    vm.shut_down()
    assert [event["ok"] for event in events(vm, "shutdown-try")] == [False, False, True]


def test_the_end_of_a_process_is_the_effect_of_a_press_when_nothing_readable_comes_forward(now):
    app = now.create_project("Hello", now.sample("hello")).stage().build().test()
    app.dialog().press("OK")
    assert not app.is_running
    app.wait_for_exit()


def test_a_state_is_saved_and_restored_when_the_extension_dials_on_its_tick(vm, now):
    assert events(vm, "start")[-1]["mode"] == "warm"
    assert now.launch("Applications:Notes").quit()


@pytest.mark.macrig(fault="long-banner")
@pytest.mark.long
def test_an_error_behind_a_banner_is_in_the_transcript_and_the_evidence(vm, now):
    with pytest.raises(BuildFailed, match=r"Main\.fth") as failure:
        now.create_project("Broken", {"Main.fth": "this is not source"}).stage().build()
    assert failure.value.transcript.rindex("Main.fth") > 219
    [build] = (event["facts"] for event in events(vm, "receipt") if event["operation"] == "build")
    assert "Main.fth" in build["transcript"][219:]


@pytest.mark.macrig(fault="long-banner")
@pytest.mark.long
def test_a_log_that_cannot_be_fetched_is_said_to_be_cut(now, monkeypatch):
    monkeypatch.setitem(vars(now._session.context), "projects_folder", "Elsewhere")
    with pytest.raises(BuildFailed, match="may be cut: the whole log could not be fetched"):
        now.create_project("Broken", {"Main.fth": "this is not source"}).stage().build()


def test_a_log_says_where_it_is_cut():
    assert bounded("fine\r" * 100) == "fine\r" * 100
    assert bounded("fine\r" * 100 + "fi").endswith("[The guest's log is cut here.]")
    assert "[1 characters are cut here.]" in bounded("\r" * (MAX_CHARACTERS + 1))


def test_the_apps_lifecycle_is_asked_for_until_its_first_reading_lands(now, monkeypatch):
    transport, real, refusals = now._session.transport, now._session.transport.request, [1, 2]

    def request(method, params, seconds):
        if params["name"] == "now_semantic_ui_lifecycle" and refusals and refusals.pop():
            return {"structuredContent": {"unavailable": {"code": "now-mirror-lifecycle-unavailable"}}}
        return real(method, params, seconds)

    monkeypatch.setattr(transport, "request", request)
    assert (now.extension, refusals) == ("active", [])
