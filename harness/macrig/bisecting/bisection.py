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
from macrig.bisecting.candidates import Builds, CannotBuild, Commits
from macrig.bisecting.run_candidate import Result, Trial
from macrig.bisecting.search import Search

_DOUBT = "Is the order right, or the test flaky?"
_CONFIRMING_TRIES = 3
"""The answer rests on two builds. Each is tried at least this often, in case the test is flaky."""


@dataclass(frozen=True)
class Conclusion:
    status: ExitStatus
    lines: list[str]


class _Flaky(Exception):
    """One build gave different results. Its arguments are the lines that say so."""


class Bisection:
    def __init__(
        self,
        source: Builds | Commits,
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
        self._stems: dict[int, str] = {}

    def run(self) -> Conclusion:
        search = Search([candidate.parents for candidate in self._source.candidates])
        try:
            if refusal := self._check_ends():
                return refusal
            while (number := search.next()) is not None:
                verdict = self._judge(number, f"{len(search.suspects)} suspects").verdict
                search.learn(number, bad={"good": False, "bad": True}.get(verdict))
            if len(search.suspects) == 1 and self._repeat < _CONFIRMING_TRIES:
                for number in (search.suspects[0], self._last_good(search)):
                    if doubt := self._confirm(number):
                        return doubt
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
        stem = self._stems[number] = f"{count:02}-{file_name(candidate.label)[:40]}"
        with self._doing(f"Trying {candidate.label} ({why})"):
            result = self._agreed(number, stem, self._repeat, [])
        detail = f" ({result.detail})" if result.detail else ""
        self._say(
            f"[{count}] {result.verdict:<9} {candidate.label}, in {time.monotonic() - began:.1f} s{detail}"
        )
        self._results[number] = result
        return result

    def _confirm(self, number: int) -> Conclusion | None:
        """Try a build again. Return a conclusion only if the try could not be made."""
        label, earlier = self._source.candidates[number].label, self._results[number]
        stem, times = f"{self._stems[number]}-again", _CONFIRMING_TRIES - self._repeat
        with self._doing(f"Trying {label} again"):
            result = self._agreed(number, stem, times, [earlier] * self._repeat)
        if result.verdict == "skipped":
            said = f"Could not tell: {label} was {earlier.verdict}, and could not be tried again: {result.detail}"
            return Conclusion(ExitStatus.COULD_NOT_TELL, [*_link("Its report", result), said])
        self._say(f"Confirmed: {label} is {result.verdict} in {_CONFIRMING_TRIES} tries")
        return None

    def _agreed(self, number: int, stem: str, times: int, earlier: list[Result]) -> Result:
        """Try a build `times` times. Raise _Flaky unless the results agree with each other and with `earlier`."""
        candidate = self._source.candidates[number]
        try:
            build = self._source.make(number, self._folder / f"{stem}-build.log")
        except CannotBuild as error:
            return Result("skipped", str(error))
        environment = os.environ | ({"MACRIG_COMMIT": candidate.commit} if candidate.commit else {})
        tries = list(earlier)
        for turn in range(1, times + 1):
            name = f"{stem}-try-{turn}" if times > 1 else stem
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

    def _last_good(self, search: Search) -> int:
        goods = [number for number, result in self._results.items() if result.verdict == "good"]
        return max(goods, key=lambda number: (search.follows(search.suspects[-1], number), number))

    def _conclude(self, search: Search) -> Conclusion:
        noun, candidates, suspects = self._source.noun, self._source.candidates, search.suspects
        good = self._last_good(search)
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
