import pytest
from macrig import OutcomeUnknown, Refused


def test_a_call_that_got_no_answer_says_what_the_guest_is_doing(user, monkeypatch):
    def silence(*arguments):
        raise Refused("build-start", "timeout", "The guest did not answer in 20.0 s.")

    with pytest.raises(OutcomeUnknown), user.open_vm() as vm:
        session = vm.now._session  # A real silence takes the host's 20 s.
        with monkeypatch.context() as patch:
            patch.setattr(session, "features", frozenset())
            patch.setattr(session, "call", silence)
            session.do("build-start")
    failure = user.result.rung["failure"]
    assert (failure["category"], failure["activity"]) == ("outcome-unknown", "waiting")
    assert "may or may not have happened. The guest did not answer in 20.0 s. now" in failure["message"]
    assert "refused" not in failure["message"]
