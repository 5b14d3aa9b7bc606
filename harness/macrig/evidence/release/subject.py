"""What is being released (the `Subject`): the commit, the builds, the images and the hosts.

One commit can be built twice, and one name given to two images. The latest of each is what is being released,
and a pass stands only while no later run has had another, or has failed to say which it had.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from macrig.evidence.inputs import commits_of
from macrig.evidence.release.attempts import Attempt
from macrig.evidence.release.contract import Contract
from macrig.evidence.release.rules import Objection, same_commit
from macrig.evidence.run import Run

Part = tuple[str, Any]
"""What a fact is about: `("commit", "")`, `("image", (NAME, FAULT))`, `("host", NAME)`, `("build", PATH)` for
what a run installed at that path in the guest, or `("file", PATH)` for what a test gave from this computer."""
_ANY_BUILD: Part = ("build", None)
_REPLACED = "replaced"
_STATES = {"commit": "other-commit", "tests": "other-commit"}


@dataclass(frozen=True)
class _Sighting:
    """The values that one run had for one part. It is clear only if there is exactly one."""

    witness: Attempt
    values: frozenset[object]


class Subject:
    def __init__(
        self, attempts: list[Attempt], contract: Contract, named: str | None, head: str | None
    ) -> None:
        """`attempts` are oldest first. `named` is a commit that was asked for, and `head` the one checked out here."""
        self._contract = contract
        self._sightings: dict[Part, list[_Sighting]] = defaultdict(list)
        attempts = [attempt for attempt in attempts if not attempt.inputs.staged_fault]
        self.commit: str | None = None
        self.tests_commit: str | None = None
        if contract.same_commit:
            self._settle_commits(attempts, named, head)
        ours = [each for each in attempts if not self.is_about_another(each) and each.neighbours is None]
        self._watch(ours, _parts_of)
        self._watch_replacements(ours)

    def _settle_commits(self, attempts: list[Attempt], named: str | None, head: str | None) -> None:
        separate = self._contract.separate_repositories
        if separate and head and any(attempt.inputs.checkout == head for attempt in attempts):
            self.tests_commit, head = head, None
            attempts = [
                attempt for attempt in attempts if attempt.inputs.checkout in (self.tests_commit, None)
            ]
        self.commit = named or head
        if self.commit is None:
            self.commit = next(
                (each.inputs.commit for each in reversed(attempts) if each.inputs.commit), None
            )
            if self.commit:
                self._watch(attempts, lambda attempt: [(("commit", ""), attempt.inputs.commit)])
        if separate and self.tests_commit is None:
            ours = [attempt for attempt in attempts if not self.is_about_another(attempt)]
            self.tests_commit = next(
                (each.inputs.checkout for each in reversed(ours) if each.inputs.checkout), None
            )
            self._watch(ours, lambda attempt: [(("tests", ""), attempt.inputs.checkout)])

    def _watch(
        self, attempts: list[Attempt], parts_of: Callable[[Attempt], Iterable[tuple[Part, object]]]
    ) -> None:
        """Record each run's values for each part. What a test failed too early to learn comes from the run's others."""
        seen: dict[tuple[Part, int], tuple[Attempt, set[object]]] = {}
        for attempt in attempts:
            for part, value in parts_of(attempt):
                seen.setdefault((part, id(attempt.run)), (attempt, set()))[1].add(value)
        for (part, _), (witness, values) in seen.items():
            self._sightings[part].append(_Sighting(witness, frozenset(values - {None})))

    def _watch_replacements(self, attempts: list[Attempt]) -> None:
        """Note where a test was given a new file in place of an old one, as when builds are named by number."""
        had: dict[str, set[str]] = {}
        for attempt in (each for each in attempts if each.inputs.given):
            paths, before = set(dict(attempt.inputs.given)), had.get(attempt.test, set())
            for path in before - paths if paths - before else ():
                sightings = self._sightings["file", path]
                if not any(each.witness.night is attempt.night for each in sightings):
                    sightings.append(_Sighting(attempt, frozenset([_REPLACED])))
                    sightings.sort(key=lambda each: each.witness.run.when)
            had[attempt.test] = paths

    def is_about_another(self, attempt: Attempt) -> bool:
        """Return whether the attempt is known to test something else, so that not even its failure counts."""
        commit, checkout = attempt.inputs.commit, attempt.inputs.checkout
        return bool(
            attempt.inputs.staged_fault
            or (self.commit and commit and not same_commit(commit, self.commit))
            or (self.tests_commit and checkout and checkout != self.tests_commit)
        )

    def gap(self, attempt: Attempt, *, needs_build: bool) -> Objection | None:
        """Return why this attempt cannot be tied to the release's commit, builds and image, or None."""
        return next(self._gaps(attempt, needs_build), None)

    def _gaps(self, attempt: Attempt, needs_build: bool) -> Iterator[Objection]:
        inputs = attempt.inputs
        yield from self.checkout_gaps(attempt)
        ours = dict(_parts_of(attempt)) | {("commit", ""): inputs.commit, ("tests", ""): inputs.checkout}
        needs_build &= not attempt.is_plain
        for part, sightings in self._sightings.items():
            if part == _ANY_BUILD:
                for silent in (sighting for sighting in sightings if not sighting.values and needs_build):
                    yield _unclear(f"{silent.witness.run.path} does not say what it installed")
            elif part in ours:
                yield from self._changes(attempt, part, ours[part])
            elif part[0] == "build" and needs_build:
                yield Objection(
                    "other-build", f"it never saw the build {part[1]}", "Run it with the same --install."
                )
        if inputs.builds is None and not attempt.is_plain:
            yield _unclear("it does not say what it installed")

    def _changes(self, attempt: Attempt, part: Part, value: object) -> Iterator[Objection]:
        if value is None:
            yield _unclear(f"it does not say which {_named(part)} it had")
        for sighting in self._since(attempt, part):
            other = sighting.witness
            if sighting.values != {value}:
                if not sighting.values:
                    yield _unclear(f"{other.run.path} does not say which {_named(part)} it had")
                when = "also" if other.night is attempt.night else "since"
                detail = f"{other.run.path} has {when} had another {_named(part)}"
                yield Objection(
                    _STATES.get(part[0], "other-build"), detail, "Run it again on the one to be released."
                )

    def checkout_gaps(self, attempt: Attempt) -> Iterator[Objection]:
        contract, commit, checkout = self._contract, attempt.inputs.commit, attempt.inputs.checkout
        if self.commit and not commit:
            yield Objection(
                "other-commit", "it records no commit", f"Run it in a checkout of {self.commit[:12]}."
            )
        if self.commit and checkout not in (None, "none", commit) and not contract.separate_repositories:
            yield Objection(
                "other-commit",
                f"it was told that it tests {commit}, and ran in a checkout of {checkout}",
                "Check that commit out. If the tests have their own repository, set separate_repositories = true.",
            )
        if not contract.allow_dirty:
            for run in attempt.night.runs:
                yield from self._uncommitted(run)

    def _uncommitted(self, run: Run) -> Iterator[Objection]:
        commit, checkout = commits_of(run)
        if run.untracked:
            detail = f"it used {', '.join(run.untracked[:3])}, which no commit holds"
            yield Objection(
                "uncommitted", detail, "Commit that, or have git ignore it if it is built. Run it again."
            )
        if run.changed and not run.plan.options.get("dirty"):
            detail = f"{', '.join(run.changed[:3])} changed while {run.path} ran"
            yield Objection(
                "uncommitted", detail, "Run it again, and leave the checkout alone until it ends."
            )
        if run.dirty:
            yield Objection("uncommitted", "it tested uncommitted changes", "Commit them, and run it again.")
        if checkout == "none":
            if commit and self.commit and not self._contract.separate_repositories:
                yield Objection(
                    "uncommitted", f"it ran in no checkout, so nothing ties it to {commit}", "Run it in one."
                )
        elif run.dirty is None:
            yield Objection(
                "uncommitted",
                "it does not say whether its files were changed",
                "Commit them, and run it where git status works.",
            )

    def unclear(self, attempts: list[Attempt]) -> list[Objection]:
        """Object to each run that leaves a build, image or host unclear, unless these tests have run on it since."""
        ours = (attempt for attempt in attempts if not self.is_about_another(attempt))
        latest = {(part, attempt.test): attempt for attempt in ours for part, _ in _parts_of(attempt)}
        found = set()
        for (part, _), attempt in latest.items():
            for sighting in (each for each in self._since(attempt, part) if len(each.values) != 1):
                how = "had more than one" if sighting.values else "does not name its"
                found.add(f"{sighting.witness.run.path} {how} {_named(part)}")
        return [_unclear(detail) for detail in sorted(found)]

    def _since(self, attempt: Attempt, part: Part) -> list[_Sighting]:
        """Return the sightings of `part` in the attempt's own night, and in every later run."""
        sightings = self._sightings.get(part, ())
        return [
            each
            for each in sightings
            if each.witness.night is attempt.night or attempt.is_before(each.witness)
        ]

    def to_json(self) -> dict[str, Any]:
        """Describe what is being released. An unclear value is null."""
        latest: dict[str, dict[str, Any]] = defaultdict(dict)
        for (kind, key), sightings in self._sightings.items():
            if key and sightings[-1].values != {_REPLACED}:
                name = key if isinstance(key, str) else " with the fault ".join(filter(None, key))
                latest[kind][name] = next(iter(values)) if len(values := sightings[-1].values) == 1 else None
        return {
            "commit": self.commit,
            "tests_commit": self.tests_commit,
            "builds": latest["build"] | latest["file"],
            "images": {
                name: None if digests is None else list(digests) for name, digests in latest["image"].items()
            },
            "hosts": latest["host"],
        }


def _parts_of(attempt: Attempt) -> Iterator[tuple[Part, object]]:
    """Yield each build, file, image and host that the attempt used, with its digest or version."""
    inputs = attempt.inputs
    yield from ((("build", path), digest) for path, digest in inputs.builds or ())
    yield from ((("file", path), digest) for path, digest in inputs.given)
    if attempt.rung.profile_has or attempt.rung.identity:
        yield ("image", attempt.image), inputs.image
        yield _ANY_BUILD, None if inputs.builds is None else "known"
        if inputs.host:
            yield ("host", inputs.host), inputs.host_build


def _named(part: Part) -> str:
    kind, key = part
    words = {"commit": "commit", "tests": "commit of the tests", "host": f"build of the host {key}"}
    return words.get(kind) or (
        f"image {key[0]}" if kind == "image" else f"build of {key}" if key else "build"
    )


def _unclear(detail: str) -> Objection:
    return Objection("unclear", detail, "Run it again, or leave that run out.")
