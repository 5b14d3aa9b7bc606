"""Rungs that break something mid-loop. The harness stages each fault, so they run on any guest."""

import pytest

from macrig import VM, NeverSent, Now
from macrig.rungs.lossy_proxy import losing_the_reply_to
from macrig.rungs.steps import HELLO, SLOW, dismiss, need, refused, verify


@pytest.mark.macrig(name="restart-recovery")
def test_restart_recovery(now: Now) -> None:
    if not now.host.can_restart:
        pytest.skip("unsupported: macrig did not start this host, so it cannot kill it")
    now.create_project("Restart", now.sample("slow")).stage().start_build().wait_until_running()
    now.host.kill()
    with pytest.raises(NeverSent):
        now.call("now_list_machines")
    now.host.restart()

    # Nothing is remembered from before the kill.
    build = now.resume_build()
    verify(build.wait(), SLOW)
    build.candidate.discard()
    assert not any(build.candidate.id in row for row in now.loop_status().values("Retained candidate"))


@pytest.mark.macrig(name="response-loss")
def test_response_loss(vm: VM, now: Now) -> None:
    need(now, "attempt-replay")
    project = now.create_project("Once", now.sample("hello"))
    with losing_the_reply_to(now, "stage") as lost:
        candidate = project.stage()
    assert len(lost) == 1
    assert candidate.id.encode() in lost[0], "the receipt is not the one that was lost"
    prepared = [
        args["candidateID"] for args in vm.wire.commands("development-stage") if args["action"] == "prepare"
    ]
    assert prepared == [candidate.id]

    # A second launch would leave a second process, so this call above all must not happen twice.
    product = candidate.build()
    with losing_the_reply_to(now, "test") as lost:
        app = product.test()
    assert len(lost) == len(vm.wire.commands("development-test")) == 1
    dismiss(app, HELLO)
    candidate.discard()


@pytest.mark.macrig(name="session-replacement")
def test_session_replacement(vm: VM, now: Now) -> None:
    need(now, "attempt-replay")
    project = now.create_project("Redial", now.sample("hello"))
    first = project.stage()
    app = first.build().test()
    old_dialog, old_session = app.dialog(), now.guest_session()

    vm.wire.hang_up_before_reply("development-stage")
    with refused("now-development-not-applied") as ending:
        project.stage()
    new_session = now.guest_session()
    assert new_session != old_session
    assert old_session.lower() in str(ending.value) and new_session.lower() in str(ending.value)
    assert [row.partition(" | ")[0] for row in now.loop_status().values("Retained candidate")] == [first.id]

    with refused("now-mirror-session-changed"):
        old_dialog.press("OK")
    assert vm.wire.commands("ditemact") == []
    dismiss(app, HELLO)
    first.discard()
