"""Rungs in which the host must refuse a request, and leave everything as it was."""

import pytest

from macrig import VM, BuildFailed, Now
from macrig.rungs.guest_home import GuestHome
from macrig.rungs.steps import HELLO, dismiss, need, refused, verify


@pytest.mark.macrig(name="stale-host")
def test_stale_host(vm: VM, now: Now) -> None:
    need(now, "compatibility-check")
    project = now.create_project("Stale", now.sample("hello"))
    before = now.projects(), project.revision, project.digest, now.loop_status()
    compatibility = now.call("now_list_machines")["health"]["compatibility"]
    newer = compatibility["companionProtocol"] + 1

    with now.speaking_protocol(newer):
        with refused("now-host-companion-incompatible") as refusal:
            project.stage()
        with refused("now-host-companion-incompatible"):
            project.edit({"Notes": "Never stored"})
    assert f"protocol {newer}" in str(refusal.value)
    assert compatibility["hostBuild"] in str(refusal.value)

    assert (now.projects(), project.revision, project.digest, now.loop_status()) == before
    assert vm.wire.commands("development-stage") == []


@pytest.mark.macrig(name="stale-reference")
def test_stale_reference(vm: VM, now: Now) -> None:
    need(now, "snapshot-acts")
    candidate = now.create_project("Outdated", now.sample("hello")).stage()
    product = candidate.build()
    app = product.test()
    outdated = app.dialog()
    press = outdated.act_arguments("OK")
    dismiss(app, HELLO)

    # The same program shows the same dialog again, which is where an old reference could land by mistake.
    app = product.run()
    app.dialog()
    presses = len(vm.wire.commands("ditemact"))
    with refused("now-mirror-stale-reference"):
        now.call("now_semantic_ui_act", press)
    assert len(vm.wire.commands("ditemact")) == presses
    dismiss(app, HELLO)
    candidate.discard()


@pytest.mark.macrig(name="divergent-promotion")
def test_divergent_promotion(now: Now) -> None:
    home = GuestHome(now)
    _, candidate = home.stage_saying("Still a candidate")
    product = candidate.build()
    theirs = f"{home.original[home.original.main]!s}\n\n\n"
    home.replace_main_on_guest(theirs)

    with refused("guest-diverged"):
        candidate.promote()

    assert (home.project.revision, home.project.guest_state) == (1, "divergent")
    verify(product, "Still a candidate")
    candidate.discard()
    # A fresh import reads every file of the active tree back from the guest.
    active = now.import_project(home.project.id)
    for path, text in {**home.original, home.original.main: theirs}.items():
        assert active.read(path).data == str(text).replace("\n", "\r").encode("mac_roman")


@pytest.mark.macrig(name="cancelled-job")
def test_cancelled_job(now: Now) -> None:
    project = now.create_project("Cancelled", now.sample("slow"))
    cancelled = project.stage()
    job = cancelled.start_build()
    job.wait_until_running()
    job.cancel()

    assert (job.status().state, job.status().product_ref) == ("cancelled", None)
    with pytest.raises(BuildFailed, match="was cancelled"):
        job.wait()
    assert now.files.stat(f"{now.projects_folder}:.NOW Candidates:{cancelled.id}") is not None
    assert now.files.stat(f"{now.projects_folder}:.NOW Candidates:{cancelled.id}:Build:Cancelled") is None

    quick = now.create_project("Next", now.sample("hello"))
    candidate = quick.stage()
    verify(candidate.build(), HELLO)
    candidate.discard()
    cancelled.discard()
