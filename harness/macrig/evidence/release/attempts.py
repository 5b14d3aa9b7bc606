"""One test in one run, as the audit weighs it."""

from dataclasses import dataclass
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

    @cached_property
    def inputs(self) -> Inputs:
        return inputs_of(self.run, self.rung)

    @property
    def test(self) -> str:
        return test_id(self.run, self.rung)

    @property
    def is_shipped(self) -> bool:
        return self.run.plan.options.get("ladder") is True

    @cached_property
    def names(self) -> set[str]:
        """All that a contract could call it."""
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
        """Format 1 called bare firmware `emulator` if the test attached a disk to it."""
        if self.run.format == 1 and self.rung.level == "emulator" and self.rung.profile_has.get("disks") == 0:
            return "reference"
        return self.rung.level

    def is_before(self, other: "Attempt") -> bool:
        return self.run.when < other.run.when


def attempts_in(nights: list[Night]) -> list[Attempt]:
    """Oldest first."""
    attempts = (Attempt(night, run, rung) for night in nights for run, rung in night.entries)
    return sorted(attempts, key=lambda attempt: (attempt.run.when, attempt.test))
