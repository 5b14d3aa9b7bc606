"""Which test a result is of, and what it ran on. The audit, the history and the merging of shards compare these."""

from dataclasses import dataclass, fields
from typing import Any

from macrig.evidence.run import Run
from macrig.evidence.rung import Rung

Digests = tuple[tuple[str, str], ...]
"""Pairs of a file's name and its digest."""


def test_id(run: Run, rung: Rung) -> str:
    """Return the test's pytest ID. A ladder rung's ID depends on where macrig is installed, so its name is used."""
    return (
        f"ladder::{rung.name}" if run.plan.options.get("ladder") is True or not rung.nodeid else rung.nodeid
    )


@dataclass(frozen=True)
class Inputs:
    """What a test ran on. None means unknown. The seed, a warm start, QEMU and macrig's version are not inputs."""

    commit: str | None
    checkout: str | None
    """The commit of the tests, or `none` if they were in no checkout."""
    staged_fault: str
    builds: Digests | None
    """What the run installed, by its path in the guest."""
    image: tuple[str, ...] | None
    """The digests of the profile's disks and of what else it has QEMU load, or the builds that a real Mac reports."""
    host: str | None
    host_build: str | None
    own: tuple[str, ...] | None
    """The digests of what the test's own mark attached and installed."""
    given: Digests = ()
    """The files of this computer that the test gave to the guest, by their paths in the project."""

    def differs_from(self, other: "Inputs") -> bool:
        """Return whether the inputs are known to differ. An unknown fact, as after an early failure, is no
        difference."""
        theirs = dict(other.given)
        if any(differ(digest, theirs.get(path)) for path, digest in set(self.given) - set(other.given)):
            return True
        names = (field.name for field in fields(self) if field.name != "given")
        return any(differ(getattr(self, name), getattr(other, name)) for name in names)


def differ(one: object, other: object) -> bool:
    return one is not None and other is not None and one != other


def inputs_of(run: Run, rung: Rung) -> Inputs:
    options, facts = run.plan.options, rung.identity
    disks, installed = _files(facts.get("disks")), _files(facts.get("installed"))
    if (
        installed is None
        and rung.profile_has
        and not (rung.profile_has["installs"] or options.get("install"))
    ):
        installed = []
    count = rung.profile_has.get("disks", len(disks or ()))
    image = None if disks is None else _digests([*disks[:count], *(_files(facts.get("files")) or ())])
    if rung.profile_has.get("metal") and facts.get("guest_name"):
        image = tuple(str(facts.get(key)) for key in ("guest_name", "guest_build", "resident_build"))
    builds = {
        str(file.get("path")): str(file.get("sha256")) for file in installed or () if not file.get("own")
    }
    own = [*(disks or [])[count:], *(file for file in installed or () if file.get("own"))]
    commit, checkout = commits_of(run)
    return Inputs(
        commit=commit,
        checkout=checkout,
        staged_fault=options.get("fault") or "",
        builds=None if installed is None else tuple(sorted(builds.items())),
        image=image,
        host=host_of(rung),
        host_build=facts.get("host_build") and str(facts["host_build"]),
        own=None if image is None or facts.get("installed", ()) is None else _digests(own),
        given=run.given.get(rung.name, ()),
    )


def commits_of(run: Run) -> tuple[str | None, str | None]:
    """The commit under test, and that of the tests' checkout."""
    options, commit = run.plan.options, run.commit and run.commit.strip().lower()
    if run.format == 1:  # Format 1 recorded changes only if the checkout was the commit under test.
        return commit, "none" if commit is None else None if options.get("dirty") is None else commit
    return commit, None if options.get("checkout", "unknown") == "unknown" else options["checkout"]


def host_of(rung: Rung) -> str | None:
    """Return the host's name or kind. The built-in host is always `builtin`, whatever the profile calls it."""
    kind, name = rung.identity.get("host"), rung.identity.get("host_name")
    return kind and str(kind if kind == "builtin" else name or kind)


def _files(fact: object) -> list[dict[str, Any]] | None:
    return [file for file in fact if isinstance(file, dict)] if isinstance(fact, list) else None


def _digests(files: list[dict[str, Any]]) -> tuple[str, ...]:
    """Return the files' digests without their names. A disk's joins the digests of each file of its chain."""
    listed = (file.get("sha256") for file in files)
    return tuple("+".join(map(str, digest)) if isinstance(digest, list) else str(digest) for digest in listed)
