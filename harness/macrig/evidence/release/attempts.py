"""One test in one run, as the audit weighs it."""

from dataclasses import dataclass, replace
from functools import cached_property

from macrig.evidence.inputs import Inputs, inputs_of, test_id
from macrig.evidence.nights import Night
from macrig.evidence.run import Run
from macrig.evidence.rung import Rung


@dataclass(frozen=True, eq=False)
class Attempt:
    night: Night
    run: Run
    rung: Rung
    neighbours: Inputs | None = None
    """Set only for a test without a machine, whose builds are taken to be those of its run's machine tests."""

    @cached_property
    def inputs(self) -> Inputs:
        return self.neighbours or inputs_of(self.run, self.rung)

    @property
    def is_plain(self) -> bool:
        """Whether it is a test without a machine: it has no macrig mark, or has one and never asked for `vm`."""
        never_asked = self.rung.outcome == "passed" and not (self.rung.profile_has or self.rung.identity)
        return self.neighbours is not None or never_asked

    @property
    def test(self) -> str:
        return test_id(self.run, self.rung)

    @property
    def is_shipped(self) -> bool:
        return self.run.plan.options.get("ladder") is True

    @cached_property
    def names(self) -> set[str]:
        """Every name by which a contract could refer to this test."""
        planned = next((each for each in self.run.plan.rungs if each["name"] == self.rung.name), {})
        last_part = self.rung.nodeid.partition("[")[0].rpartition("::")[2] + "".join(
            self.rung.nodeid.partition("[")[1:]
        )
        return {self.rung.name, self.rung.nodeid, planned.get("short_name", last_part)}

    @property
    def image(self) -> tuple[str | None, str | None]:
        """The profile's name, with the fault that the test's own mark lays over it."""
        return self.rung.image, self.rung.fault

    @property
    def level(self) -> str | None:
        """The evidence level. Format 1 wrongly called bare firmware `emulator` if the test attached a disk to it."""
        if self.run.format == 1 and self.rung.level == "emulator" and self.rung.profile_has.get("disks") == 0:
            return "reference"
        return self.rung.level

    def is_before(self, other: "Attempt") -> bool:
        return self.run.when < other.run.when


def attempts_in(nights: list[Night]) -> list[Attempt]:
    """Return every test's attempts in these nights, oldest first."""
    attempts = [Attempt(night, run, rung) for night in nights for run, rung in night.entries]
    for night, run in ((each, run) for each in nights for run in each.runs if run.plain_tests):
        inputs = [inputs_of(run, rung) for rung in run.rungs]
        builds = tuple(sorted({build for each in inputs for build in each.builds or ()}))
        shared = replace(
            inputs_of(run, run.plain_tests[0]),
            builds=builds if any(each.builds is not None for each in inputs) else None,
            given=tuple(sorted({file for each in inputs for file in each.given})),
        )
        attempts += [Attempt(night, run, test, shared) for test in run.plain_tests]
    return sorted(attempts, key=lambda attempt: (attempt.run.when, attempt.test))
