"""What a conformance run found."""

import itertools
import textwrap
from collections import Counter
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from macrig.base.text import printable
from macrig.now.conformance.tools import OUT_OF_SCOPE

FORMAT = 1


class Verdict(StrEnum):
    SERVED = "served"
    REFUSED = "refused"
    """The host gave a well-formed refusal, where a refusal is right."""
    GATED = "gated"
    """A person must act first: the guest's owner withholds consent, or the NOW Extension is not loaded."""
    FAILED = "failed"
    UNCOVERED = "uncovered"
    """The host offers a tool that macrig does not know."""


@dataclass(frozen=True)
class Row:
    tool: str
    transport: str
    verdict: Verdict
    detail: str
    guest: bool
    """Whether the host had a guest."""


@dataclass(frozen=True)
class Report:
    rows: tuple[Row, ...]

    @property
    def problems(self) -> list[Row]:
        return [row for row in self.rows if row.verdict in (Verdict.FAILED, Verdict.UNCOVERED)]

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(row.verdict for row in self.rows)
        return {verdict.value: found[verdict] for verdict in Verdict}

    def __str__(self) -> str:
        lines = []
        for (transport, guest), rows in itertools.groupby(self.rows, lambda row: (row.transport, row.guest)):
            lines += [f"Over {transport}, with {'a' if guest else 'no'} guest:", *map(_line, rows), ""]
        lines += [textwrap.fill(f"Out of scope, and never called: {', '.join(OUT_OF_SCOPE)}", 100), ""]
        return "\n".join([*lines, ", ".join(f"{count} {verdict}" for verdict, count in self.counts.items())])

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "verdict": "failed" if self.problems else "passed",
            "counts": self.counts,
            "rows": [asdict(row) | {"verdict": row.verdict.value} for row in self.rows],
            "outOfScope": list(OUT_OF_SCOPE),
        }


def _line(row: Row) -> str:
    return printable(f"  {row.verdict:<10}{row.tool:<37}{row.detail}".rstrip()).replace("\n", " ")
