"""What a guest reports about its toolchain, a build, a launch, a test and a handoff.

A guest sends label and value rows. Nothing here has a default that could stand in for missing evidence.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from macrig.base.categories import Category
from macrig.base.errors import GuestError
from macrig.now.formats.states import BuildState

Rows = Iterable[tuple[str, str]]

TEST_SCHEMA = "ckproject.test-receipt/1"
OPEN_SCHEMA = "ckproject.open-receipt/1"
_PROJECT = "[0-9a-f]{32}"
_DIGEST = "[0-9a-f]{64}"
_PRODUCT = "product-[0-9a-f]{16}"


class ReceiptError(GuestError):
    """A receipt is incomplete, or does not say what a receipt of its kind must say."""

    category = Category.BAD_RECEIPT


class _Fields:
    """Checked access to the fields of one receipt."""

    def __init__(self, kind: str, fields: Mapping[str, Any]) -> None:
        self.kind = kind
        self.fields = fields

    def take(self, name: str, pattern: str = "(?s).+") -> str:
        if name not in self.fields:
            raise ReceiptError(f"The {self.kind} has no {name}.")
        value = str(self.fields[name])
        if not re.fullmatch(pattern, value):
            raise ReceiptError(f"The {self.kind} has {name} {value[:80]!r}, which does not match {pattern}.")
        return value

    def optional(self, name: str, pattern: str, absent: str = "") -> str | None:
        return None if self.fields.get(name) in (None, "", absent) else self.take(name, pattern)


@dataclass(frozen=True)
class Environment:
    projects_chosen: bool
    pin: str | None
    """`<Toolchain>@<Version>`, only when the toolchain is qualified and complete."""
    qualification: str
    missing: tuple[str, ...]
    """The components that the guest did not find."""

    @classmethod
    def from_rows(cls, rows: Rows) -> Self:
        pairs = list(rows)
        fields = _Fields("environment report", dict(pairs))
        qualification = fields.take("Qualification")
        missing = tuple(label for label, value in pairs if value == "not found")
        usable = qualification == "qualified" and not missing
        pin = f"{fields.take('Toolchain')}@{fields.take('Version')}" if usable else None
        return cls(fields.take("Projects") == "chosen", pin, qualification, missing)


@dataclass(frozen=True)
class BuildReceipt:
    """A build job at one moment. Before a guest's first job only `state` is set."""

    job: str | None
    state: BuildState
    project_id: str | None
    candidate_id: str | None
    toolchain: str | None
    source_digest: str | None
    product_ref: str | None
    product_digest: str | None
    transcript: str

    def __post_init__(self) -> None:
        if self.state is BuildState.SUCCEEDED and not (self.product_ref and self.product_digest):
            raise ReceiptError("The build receipt says succeeded, but names no product.")

    @classmethod
    def from_rows(cls, rows: Rows) -> Self:
        """Parse the guest's rows of label and value. Raises ReceiptError if one is missing or malformed."""
        row = _Fields("build receipt", dict(rows))
        state = BuildState(row.take("State", "|".join(BuildState)))
        if row.take("Job") == "none":
            return cls(None, state, None, None, None, None, None, None, "")
        return cls(
            job=row.take("Job"),
            state=state,
            project_id=row.take("Project", _PROJECT),
            candidate_id=row.optional("Candidate", "candidate-[0-9a-f]{16}", absent="active"),
            toolchain=row.take("Toolchain"),
            source_digest=row.optional("Source digest", _DIGEST, absent="unavailable"),
            product_ref=row.optional("Product", _PRODUCT, absent="unavailable"),
            product_digest=row.optional("Product digest", _DIGEST),
            transcript=row.fields.get("Transcript", ""),
        )


@dataclass(frozen=True)
class RunReceipt:
    """The guest's answer that it launched a product."""

    product_ref: str
    product_digest: str

    @classmethod
    def from_rows(cls, rows: Rows) -> Self:
        row = _Fields("run receipt", dict(rows))
        row.take("Launch", "accepted and process identity matched")
        return cls(row.take("Product", _PRODUCT), row.take("Product digest", _DIGEST))


@dataclass(frozen=True)
class TestReceipt:
    """A test that succeeded: the exact product was launched and its process identity matched."""

    __test__ = False  # Despite its name, not for pytest to collect.

    test_id: str
    project_id: str
    product_ref: str
    product_digest: str
    toolchain: str
    timeout_seconds: int
    artifacts: str

    @classmethod
    def from_rows(cls, rows: Rows) -> Self:
        row = _Fields("test receipt", dict(rows))
        row.take("Schema", TEST_SCHEMA)
        row.take("Action", "launch")
        row.take("Assertion", "process-identity")
        row.take("State", "succeeded")
        return cls(
            test_id=row.take("Test", "test-[0-9a-f]{16}"),
            project_id=row.take("Project", _PROJECT),
            product_ref=row.take("Product", _PRODUCT),
            product_digest=row.take("Product digest", _DIGEST),
            toolchain=row.take("Toolchain"),
            timeout_seconds=int(row.take("Timeout", "[0-9]{1,2} seconds").split()[0]),
            artifacts=row.take("Artifacts", "never|on-failure|always"),
        )


@dataclass(frozen=True)
class OpenReceipt:
    """CodeKitten's own answer that it opened the project. Merely sending it the Apple event does not give one."""

    project_id: str
    application_creator: str

    @classmethod
    def from_rows(cls, rows: Rows) -> Self:
        row = _Fields("open receipt", dict(rows))
        row.take("Schema", OPEN_SCHEMA)
        row.take("Document", r"Project\.ckp")
        row.take("State", "accepted")
        row.take("Acceptance", "appleevent-handler-reply")
        return cls(row.take("Project", _PROJECT), row.take("CodeKitten", ".{4}"))
