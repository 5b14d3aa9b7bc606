"""What all evidence must meet, whatever its kind: it is recent, and it is of the commit under test."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from macrig.evidence.release.contract import Contract

_CLOCK_SKEW = timedelta(hours=1)
_SHORTEST_COMMIT = 7


@dataclass(frozen=True)
class Objection:
    state: str
    """A one-word code, which programs may rely on."""
    detail: str
    fix: str


@dataclass(frozen=True)
class Finding:
    source: str
    state: str
    detail: str
    fix: str | None = None
    """What to do to prove it, or None if it is proved."""

    @property
    def proved(self) -> bool:
        return self.fix is None

    @classmethod
    def remaining(cls, source: str, objection: Objection) -> "Finding":
        return cls(source, objection.state, objection.detail, objection.fix)


@dataclass(frozen=True)
class Terms:
    contract: Contract
    now: datetime
    commit: str | None
    tests_commit: str | None = None

    def is_too_old(self, made: datetime) -> bool:
        return self.now - made > timedelta(days=self.contract.max_age_days)

    def age_objection(self, made: datetime | None) -> Objection | None:
        if made is None:
            return Objection("too-old", "it does not say when it was made", "Run it again, with a timestamp.")
        age, most = self.now - made, self.contract.max_age_days
        if age < -_CLOCK_SKEW:
            return Objection(
                "too-old", "it is dated in the future", "Set both clocks right, and run it again."
            )
        if self.is_too_old(made):
            detail = f"it is {age / timedelta(days=1):.1f} days old, and the limit is {most:g}"
            return Objection("too-old", detail, "Run it again.")
        return None

    def commit_objection(self, commit: str | None) -> Objection | None:
        if self.commit is None or (
            commit and (same_commit(commit, self.commit) or commit == self.tests_commit)
        ):
            return None
        detail = f"it tested commit {commit[:12]}" if commit else "it records no commit"
        return Objection("other-commit", detail, f"Run it in a checkout of {self.commit[:12]}.")

    def dirt_objection(self, dirty: bool) -> Objection | None:
        if dirty and not self.contract.allow_dirty:
            return Objection("uncommitted", "it tested uncommitted changes", "Commit them, and run it again.")
        return None


def same_commit(one: str, other: str) -> bool:
    short, long = sorted((one.lower(), other.lower()), key=len)
    return short == long or (len(short) >= _SHORTEST_COMMIT and long.startswith(short))
