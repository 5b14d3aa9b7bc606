"""Hypothesis drives Notes until it crashes. Run it with `pytest -s examples/fuzzing`, to see the steps."""

import macrig
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test
from macrig import expect

SEARCH = settings(
    stateful_step_count=12,
    deadline=None,
    derandomize=True,
    phases=[Phase.generate, Phase.shrink],
    report_multiple_bugs=False,
    suppress_health_check=[HealthCheck.too_slow],
)


def launch_with_a_planted_crash(vm):
    """Edit > Clear then crashes on a changed note, unless that is the first note to be made."""
    vm.launch("Applications:Notes").menu("Debug", "Bug in Clear")


class Notes(RuleBasedStateMachine):
    """One example. It begins at the checkpoint, with no note open."""

    def __init__(self, vm, point):
        super().__init__()
        self.vm, self.point = vm, point
        self.app = vm.application("Notes")
        self.open = 0

    def teardown(self):
        self.vm.rewind(self.point)  # It raises a crash that no rule noticed, so that counts for this example.

    @precondition(lambda self: self.open < 4)
    @rule()
    def new(self):
        self.app.menu("File", "New")
        self.open += 1

    @precondition(lambda self: self.open)
    @rule()
    def write(self):
        self.app.window().field().fill("text")

    @precondition(lambda self: self.open and self.app.window().field().text)
    @rule()
    def clear(self):
        self.app.menu("Edit", "Clear")
        expect(self.app.window().field()).to_have_text("")

    @precondition(lambda self: self.open and not self.app.window().field().text)
    @rule()
    def close(self):
        self.app.window().close()
        self.open -= 1


@pytest.mark.macrig(image="reference-plain", prepare=launch_with_a_planted_crash)
def test_the_planted_crash_is_found_and_shrunk(vm):
    point = vm.checkpoint()
    with pytest.raises(macrig.Crashed, match="type 3") as crash:
        run_state_machine_as_test(lambda: Notes(vm, point), settings=SEARCH)
    print(*crash.value.__notes__, sep="\n")
