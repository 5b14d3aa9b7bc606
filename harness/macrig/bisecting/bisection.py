"""A whole bisection: both ends, the halving between them, and what can be concluded."""

import os
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from macrig.base.errors import ExitStatus
from macrig.base.text import file_name
from macrig.bisecting.candidates import CannotBuild, Source
from macrig.bisecting.search import Search
from macrig.bisecting.trying import Result, Trial

_DOUBT = "Is the order right, or the test flaky?"


@dataclass(frozen=True)
class Conclusion:
    status: ExitStatus
    lines: list[str]


class _Flaky(Exception):
    """One build gave different results. Its arguments are the lines that say so."""


class Bisection:
    def __init__(
        self,
        source: Source,
        trial: Trial,
        folder: Path,
        repeat: int,
        doing: Callable[[str], AbstractContextManager[object]],
        say: Callable[[str], None],
    ) -> None:
        """`doing` shows work while it goes on, and `say` gets a line for each result."""
        self._source = source
        self._trial = trial
        self._folder = folder
        self._repeat = repeat
        self._doing = doing
        self._say = say
        self._results: dict[int, Result] = {}

    def run(self) -> Conclusion:
        search = Search([candidate.parents for candidate in self._source.candidates])
        try:
            if refusal := self._check_ends():
                return refusal
            while (number := search.next()) is not None:
                verdict = self._judge(number, f"{len(search.suspects)} suspects").verdict
                search.learn(number, bad={"good": False, "bad": True}.get(verdict))
        except _Flaky as flaky:
            return Conclusion(ExitStatus.COULD_NOT_TELL, list(flaky.args))
        return self._conclude(search)

    def _check_ends(self) -> Conclusion | None:
        noun, candidates = self._source.noun, self._source.candidates
        problems = {
            ("bad", "good"): f"passes, so no {noun} here broke the test. {_DOUBT}",
            ("bad", "different"): f"fails in another way than the run did, which was {self._trial.symptom}.",
            ("good", "bad"): f"fails too, so the test broke earlier. Begin with an older {noun}.",
            ("good", "different"): f"fails in another way. Begin with a {noun} that passes.",
        }
        for end, number in (("bad", len(candidates) - 1), ("good", 0)):
            if (result := self._judge(number, f"the {end} end")).verdict != end:
                problem = problems.get((end, result.verdict), f"could not be tried: {result.detail}")
                status = ExitStatus.NO if result.verdict in ("good", "bad") else ExitStatus.COULD_NOT_TELL
                said = f"The {end} end, {candidates[number].label}, {problem}"
                return Conclusion(status, [*_link("Its report", result), said])
        return None

    def _judge(self, number: int, why: str) -> Result:
        candidate, began = self._source.candidates[number], time.monotonic()
        count = len(self._results) + 1
        stem = f"{count:02}-{file_name(candidate.label)[:40]}"
        try:
            with self._doing(f"Trying {candidate.label} ({why})"):
                result = self._agreed(number, stem)
        except CannotBuild as error:
            result = Result("skipped", str(error))
        detail = f" ({result.detail})" if result.detail else ""
        self._say(
            f"[{count}] {result.verdict:<9} {candidate.label}, in {time.monotonic() - began:.1f} s{detail}"
        )
        self._results[number] = result
        return result

    def _agreed(self, number: int, stem: str) -> Result:
        """Each of the tries must tell, and all must agree."""
        candidate = self._source.candidates[number]
        build = self._source.make(number, self._folder / f"{stem}-build.log")
        environment = os.environ | ({"MACRIG_COMMIT": candidate.commit} if candidate.commit else {})
        tries: list[Result] = []
        for turn in range(1, self._repeat + 1):
            name = f"{stem}-try-{turn}" if self._repeat > 1 else stem
            tries.append(latest := self._trial(build, self._folder / name, environment))
            if latest.verdict == "skipped":
                return latest
            if latest.verdict != tries[0].verdict:
                counts = ", ".join(
                    f"{n} {word}" for word, n in Counter(each.verdict for each in tries).items()
                )
                raise _Flaky(
                    *(line for each in (tries[0], latest) for line in _link(f"A {each.verdict} try", each)),
                    f"The results do not fit one change: the test is flaky on {candidate.label} ({counts}).",
                )
        return tries[0]

    def _conclude(self, search: Search) -> Conclusion:
        noun, candidates, suspects = self._source.noun, self._source.candidates, search.suspects
        goods = [number for number, result in self._results.items() if result.verdict == "good"]
        good = max(goods, key=lambda number: (search.follows(suspects[-1], number), number))
        lines = [f"Last good {noun}: {candidates[good].label}", *_link("  Report", self._results[good])]
        if len(suspects) == 1:
            first = candidates[suspects[0]]
            lines += [f"It broke in: {first.label}", *_link("  Report", self._results[suspects[0]])]
            return Conclusion(ExitStatus.GOOD, [*lines, f"First bad {noun}: {first.name}"])
        for number in suspects:
            result = self._results[number]
            lines += [f"Suspect: {candidates[number].label} ({result.verdict})", *_link("  Report", result)]
        lines.append(f"Could not tell which of these {len(suspects)} {noun}s broke the test.")
        return Conclusion(ExitStatus.COULD_NOT_TELL, lines)


def _link(words: str, result: Result) -> list[str]:
    return [f"{words}: {result.report}"] if result.report else []
