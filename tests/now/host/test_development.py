"""Stage, build, test, import, promote and open, against the scripted guest."""

from dataclasses import replace

import pytest
from macrig import ClassicFile
from macrig.now.formats.digests import tree_digest
from support.fake_guest import FakeGuest
from support.fake_mac import GUEST_PROJECT, PIN, No, guest_tree
from support.host_process import code, eventually, new_id, problem, rows, write


def stage(host, project):
    return rows(host.develop("stage", projectID=project["projectID"]))["Candidate"]


def changed(label, value):
    return lambda honest: [(name, value if name == label else old) for name, old in honest()]


def test_the_simple_loop(host, guest):
    big = bytes(range(256)) * 160
    project = host.create(
        b"int main;\r", write("Art/path", b"picture"), write("Art/path", big, "resource", ())
    )
    staged = host.develop("stage", projectID=project["projectID"])
    candidate = rows(staged)["Candidate"]
    assert list(rows(staged).items())[1:] == [
        ("State", "verified and inactive"),
        ("Files", "3"),
        ("Digest", project["contentDigest"]),
    ]
    assert staged["identity"]["guestSession"] == host.health()["roster"][0]["sessionID"]
    assert guest.mac.candidates[candidate].tree["Art/path"] == ClassicFile(b"picture", big)
    assert rows(host.query("stage-status", candidateID=candidate))["State"] == "present"
    build = host.build(candidate)
    assert (build["State"], build["Toolchain"]) == ("succeeded", PIN)
    assert rows(host.develop("test", productRef=build["Product"]))["State"] == "succeeded"
    assert rows(host.develop("run", productRef=build["Product"]))["Product"] == build["Product"]
    assert code(host.develop("promote", candidateID=candidate)) == "now-development-promotion-refused"
    assert rows(host.develop("stage-discard", candidateID=candidate))["State"] == "discarded"
    assert rows(host.query("build-status"))["State"] == "succeeded"
    assert (guest.mac.candidates, rows(host.query("loop-status"))["Recovery"]) == ({}, "no action")


def test_the_projects_page_is_opened_on_each_connection(host, guest):
    eventually(lambda: guest.mac.page_shown, "View > Projects")
    guest.mac.page_shown = False
    host.attach(guest)
    eventually(lambda: guest.mac.page_shown, "View > Projects again")


def test_a_page_that_cannot_be_opened_is_named(host):
    def refuse(honest):
        raise No("menu-title-moved")

    guest = FakeGuest()
    guest.scripts["menuact"] = refuse
    host.attach(guest)
    [issue] = eventually(lambda: host.health()["issues"], "the warning")
    assert "View > Projects" in issue["message"]
    assert "menu-title-moved" in host.query("build-status")["completed"]["note"]
    guest.hang_up()


def test_failed_and_cancelled_candidates_are_kept_with_the_reason(host, guest):
    failed, cancelled = stage(host, host.create(b"#error")), stage(host, host.create())
    assert host.build(failed)["State"] == "failed"
    guest.mac.hold_builds = True
    assert host.build(cancelled)["State"] == "running"
    assert rows(host.query("loop-status"), "recovery")["Action"] == "build-status"
    assert rows(host.develop("build-cancel"))["State"] == "cancelled"
    assert code(host.develop("build-cancel")) == "no-active-build"
    assert code(host.develop("build-start", candidateID=failed)) == "now-development-build-unsettled"
    assert guest.mac.jobs_started == 2
    groups = host.query("loop-status")["completed"]["groups"]
    reasons = [row["value"] for group in groups for row in group["rows"] if row["label"] == "Kept because"]
    assert reasons == ["its build ended as cancelled", "its build ended as failed"]
    assert max(len(group["rows"]) for group in groups) <= 16


def test_a_loop_is_finished_from_loop_status_alone_with_the_host_killed_at_every_step(host, guest):
    stage(host, host.create())
    steps = []
    while len(steps) < 8:
        host.restart()
        if not steps:
            assert rows(host.query("loop-status"), "recovery")["Action"] == "wait-for-guest"
        host.attach(guest)
        status = host.query("loop-status")
        recovery = rows(status, "recovery")
        steps.append(action := recovery["Action"])
        if action == "none":
            break
        named = (
            {"productRef": recovery["Product"]}
            if action == "test"
            else {"candidateID": recovery["Candidate"]}
        )
        rows(host.query(action) if action == "build-status" else host.develop(action, **named))
    assert [step for step in steps if step != "build-status"] == [
        "build-start",
        "test",
        "stage-discard",
        "none",
    ]
    assert rows(status, "last-receipt")["Operation"] == "stage-discard"
    assert (guest.mac.jobs_started, guest.mac.launches, guest.mac.candidates) == (1, 1, {})


def test_a_candidate_of_a_destroyed_machine_can_be_discarded(host, guest):
    candidate = stage(host, host.create())
    guest.mac.candidates.clear()
    assert rows(host.develop("stage-discard", candidateID=candidate))["State"] == "discarded"
    assert rows(host.query("loop-status"))["Retained candidate"] == "none"


def test_finder_flags_that_the_guest_drops_fail_the_stage_with_the_fix(host, guest):
    project = host.create(b"", write("Icon", b"", identity=("TEXT", "MPS ", 0x4000)))
    assert "set them to 0" in problem(host.develop("stage", projectID=project["projectID"]))["message"]
    assert (guest.mac.candidates, rows(host.query("loop-status"))["Retained candidate"]) == ({}, "none")


def test_a_seal_with_another_digest_is_refused(host, guest):
    guest.scripts["development-stage:finalize"] = changed("Digest", "0" * 64)
    result = host.develop("stage", projectID=host.create()["projectID"])
    assert (code(result), guest.mac.candidates) == ("now-development-candidate-mismatch", {})


@pytest.mark.parametrize("path", ["é.h", "a" * 32, "a:b", "main.C"])
def test_a_path_that_hfs_cannot_hold_is_refused_before_anything_is_sent(host, guest, path):
    result = host.develop("stage", projectID=host.create(b"", write(path, b""))["projectID"])
    assert code(result) == "now-development-path-unrepresentable"
    assert not guest.seen("development-stage:prepare")


@pytest.mark.parametrize(
    ("label", "value"), [("Product", "product-" + "0" * 16), ("State", "running"), ("Schema", "other/1")]
)
def test_a_test_receipt_must_be_for_the_exact_product(host, guest, label, value):
    product = host.build(stage(host, host.create()))["Product"]
    guest.scripts["development-test"] = changed(label, value)
    assert code(host.develop("test", productRef=product)) == "now-development-invalid"


def test_the_catalog_is_paged(host, guest):
    guest.mac.projects = {f"{number:032x}": {} for number in range(10)}
    first = host.query("catalog")
    assert len(first["completed"]["groups"][0]["rows"]) == 9
    assert rows(host.query("catalog", cursor=int(rows(first)["Next"]))) == {
        "Project": f"{9:032x}|Tide",
        "Next": "-1",
    }


def test_guest_home_promotion_needs_the_imported_digest(host, guest):
    def status():
        return host.projects("status", projectID=GUEST_PROJECT)["project"]

    original = guest.mac.projects[GUEST_PROJECT] = guest_tree()
    for _ in range(2):
        imported = rows(host.develop("import", projectID=GUEST_PROJECT))
        assert (imported["Revision"], imported["Digest"]) == ("1", tree_digest(original))
    assert code(host.develop("stage", projectID=GUEST_PROJECT)) == "now-development-stage-refused"
    unbuilt = host.edit_and_stage(GUEST_PROJECT, b"one")
    assert code(host.develop("promote", candidateID=unbuilt)) == "now-development-promotion-refused"
    host.build(unbuilt)
    assert guest.mac.projects[GUEST_PROJECT] == guest_tree()
    assert rows(host.develop("promote", candidateID=unbuilt))["Previous digest"] == tree_digest(original)
    promoted = guest.mac.projects[GUEST_PROJECT]
    assert promoted["Main.c"] == replace(original["Main.c"], data=b"one")

    candidate = host.edit_and_stage(GUEST_PROJECT, b"two")
    host.build(candidate)
    by_hand = guest.mac.projects[GUEST_PROJECT] = promoted | {"Main.c": ClassicFile(b"by hand")}
    assert code(host.develop("promote", candidateID=candidate)) == "guest-diverged"
    assert (status()["guestState"], status()["revision"]) == ("divergent", 2)
    assert guest.mac.projects[GUEST_PROJECT] is by_hand

    guest.mac.projects[GUEST_PROJECT] = promoted
    rows(host.develop("promote", candidateID=candidate))
    assert (status()["guestState"], status()["revision"]) == ("verified", 3)
    assert status()["contentDigest"] == tree_digest(guest.mac.projects[GUEST_PROJECT])


def test_a_promotion_with_other_digests_is_not_recorded(host, guest):
    guest.mac.projects[GUEST_PROJECT] = guest_tree()
    host.develop("import", projectID=GUEST_PROJECT)
    host.build(candidate := host.edit_and_stage(GUEST_PROJECT, b"one"))
    guest.scripts["development-stage:promote"] = changed("Promoted digest", "0" * 64)
    assert code(host.develop("promote", candidateID=candidate)) == "now-development-promotion-unsettled"
    assert host.projects("status", projectID=GUEST_PROJECT)["project"]["revision"] == 1


def test_a_build_of_files_that_changed_after_sealing_cannot_be_promoted(host, guest):
    guest.mac.projects[GUEST_PROJECT] = guest_tree()
    host.develop("import", projectID=GUEST_PROJECT)
    candidate = host.edit_and_stage(GUEST_PROJECT, b"one")
    guest.mac.candidates[candidate].tree["Main.c"] = ClassicFile(b"by hand")
    assert host.build(candidate)["State"] == "succeeded"
    assert code(host.develop("promote", candidateID=candidate)) == "now-development-promotion-refused"


def test_an_import_is_verified(host, guest):
    def refusal():
        return code(host.develop("import", projectID=GUEST_PROJECT))

    assert refusal() == "project-unavailable"
    guest.mac.projects[GUEST_PROJECT] = guest_tree() | {"Stray": ClassicFile(b"")}
    assert refusal() == "now-development-project-invalid"
    guest.mac.projects[GUEST_PROJECT] = guest_tree()
    guest.scripts["development-project"] = changed("Digest", "0" * 64)
    assert refusal() == "now-development-project-changed"
    assert host.projects("list")["projects"] == []


ACCEPTED = {
    "Schema": "ckproject.open-receipt/1",
    "Project": GUEST_PROJECT,
    "CodeKitten": "O9ID",
    "Document": "Project.ckp",
    "Acceptance": "appleevent-handler-reply",
    "State": "accepted",
}


def test_open_waits_for_codekitten_to_launch_and_accept(host, guest):
    replies = iter([{"State": "launching"}, ACCEPTED])
    guest.scripts["development-open"] = lambda _: next(replies).items()
    assert rows(host.develop("open", projectID=GUEST_PROJECT)) == ACCEPTED


@pytest.mark.parametrize(
    "flaw", [{"Project": "0" * 32}, {"Acceptance": "dispatched"}, {"State": "dispatched"}]
)
def test_dispatch_alone_is_not_acceptance(host, guest, flaw):
    guest.scripts["development-open"] = lambda _: (ACCEPTED | flaw).items()
    assert code(host.develop("open", projectID=GUEST_PROJECT)) == "codekitten-acceptance-unproven"


def test_an_open_that_the_guest_cannot_vouch_for_stays_unknown(host, guest):
    def time_out(honest):
        raise No("codekitten-outcome-unknown")

    guest.scripts["development-open"] = time_out
    host.develop("open", projectID=GUEST_PROJECT, attemptID=(attempt := new_id()))
    assert rows(host.query("attempt-status", attemptID=attempt))["State"] == "dispatched-unknown"
