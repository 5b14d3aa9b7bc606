"""What hits a run, and when: all drawn from the seed and the run's number."""

import random
from dataclasses import dataclass

SIGNALS = ("SIGKILL", "SIGTERM", "SIGINT")
KINDS = (
    *(f"{name} {target}" for target in ("pytest", "worker", "host", "qemu") for name in SIGNALS),
    "SIGSTOP qemu",
    "fill disk",
    "corrupt state",
    "garble wire",
    "flood serial",
)

# A moment is a stage and a share of the seconds that it usually takes, so short stages are hit as often as long.
_WARM = {"prepare": 0.02, "restore": 0.15, "qualify": 0.02, "test": 0.02, "shutdown": 0.06, "gate": 0.03}
_LOOP = _WARM | {"test": 0.6}
_COLD = {"boot": 2.5, "save": 2.3}
# The first of each is the one that is hit: "save" is the checkpoint's, and "shutdown" and "boot" are the restart's.
_STATES = {"prepare": 3.0, "restore": 0.2, "save": 2.3, "rewind": 0.8, "shutdown": 0.1, "boot": 2.5}
# From the start of the recording, from the end of its loop, and from the power cut.
_CUTS = {"mishap": 0.4, "power-cuts": 3.0, "power-cut": 4.0}
# "prepare" fills the disk, "test" has the disk's and the network's mishaps, and "given" is the CD's insertion.
_MISHAPS = {"prepare": 0.5, "test": 1.0, "given": 1.5}
_MOMENTS = [
    *(("test_mishaps", *stage) for stage in _MISHAPS.items()),
    *(("test_cuts", *stage) for stage in _CUTS.items()),
    *(("test_first", *stage) for stage in _WARM.items()),
    *(("test_loop", *stage) for stage in _LOOP.items()),
    *[("test_loop", "test", _LOOP["test"])] * 3,
    *(("test_states", *stage) for stage in _STATES.items()),
    *[("test_states", "rewind", _STATES["rewind"])] * 2,
]
_COLD_MOMENTS = [("test_first", *stage) for stage in _COLD.items()]
_SEALING = ("test_last", "gate", 0.06)


@dataclass(frozen=True)
class Plan:
    number: int
    seed: int
    kind: str
    workers: int
    rung: str
    stage: str
    delay: float

    @property
    def verb(self) -> str:
        return self.kind.split()[0]

    @property
    def target(self) -> str:
        return self.kind.split()[1]

    @property
    def warm(self) -> bool:
        """Whether the run finds a saved state, or has to make one."""
        return self.rung != "test_first" or self.stage not in _COLD

    @property
    def rungs(self) -> tuple[str, ...]:
        return (
            "test_first",
            "test_loop" if self.rung in ("test_first", "test_last") else self.rung,
            "test_last",
        )

    def details(self) -> random.Random:
        return random.Random(f"details {self.seed} {self.number}")

    def __str__(self) -> str:
        return f"{self.kind}, {self.delay:.3f} s into {self.stage} of {self.rung}, -n {self.workers}"


def plan(seed: int, number: int) -> Plan:
    """The kinds take turns, so any 17 runs in a row hold each once."""
    draw, kind = random.Random(f"{seed} {number}"), KINDS[(number - 1) % len(KINDS)]
    target = kind.split()[1]
    workers = 2 if target == "worker" else draw.choice((0, 0, 0, 2))
    moments = list(_MOMENTS)
    if target in ("pytest", "disk"):
        moments.append(_SEALING)
    if target == "host":
        moments = [moment for moment in moments if moment[0] != "test_first"]
    elif target != "state" and not workers:
        moments += _COLD_MOMENTS
    rung, stage, seconds = draw.choice(moments)
    return Plan(number, seed, kind, workers, rung, stage, draw.random() * seconds)
