"""From a candidate on the guest to a running program. Each receipt must name the step before it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout
from macrig.base.request_errors import Refused
from macrig.base.steps import offscreen_step, step
from macrig.base.text import printable
from macrig.now.client.backend import desktop_of
from macrig.now.client.session import Session
from macrig.now.formats.receipts import BuildReceipt, RunReceipt, TestReceipt
from macrig.now.formats.states import BuildState
from macrig.now.projects.build_log import build_log
from macrig.ui.applications import Application
from macrig.ui.backend import Action
from macrig.ui.identity import Identity
from macrig.ui.intent import Intent
from macrig.ui.launching import adopt, starting
from macrig.ui.model import AppView


@dataclass(frozen=True)
class Lineage:
    session: Session
    project_id: str
    product_name: str
    creator: str
    correlation: str
    """The ID that ties together the requests from one edit to the last act on its product."""


def require_same(receipt: str, **pairs: tuple[object, object]) -> None:
    for name, (found, expected) in pairs.items():
        if found != expected:
            message = (
                f"the {receipt} receipt names {name.replace('_', ' ')} {found}, and it should be {expected}"
            )
            raise GuestError(message, category=Category.IDENTITY_MISMATCH)


class BuildFailed(GuestError):
    """A build ended without a product. `transcript` is the tools' output, and `state` is `failed` or `cancelled`."""

    def __init__(self, name: str, state: str, transcript: str) -> None:
        self.state = state
        self.transcript = printable(transcript).strip()
        ending = "failed" if state == "failed" else f"was {state}"
        said = f":\n{self.transcript}" if self.transcript else ", with no transcript"
        super().__init__(
            f"the build of {name} {ending} in the guest{said}", category=Category(f"build-{state}")
        )


class Candidate:
    """A copy of a project in the guest, from `Project.stage`. It cannot be changed, and can be built once."""

    def __init__(self, lineage: Lineage, candidate_id: str, digest: str) -> None:
        self.id = candidate_id
        self.digest = digest
        """The digest of the guest's copy. It is the project's, unless Mac OS wrote in a resource fork's reserved area.
        """
        self.project_digest = digest
        self._lineage = lineage
        self._session = lineage.session

    @property
    @offscreen_step
    def is_on_guest(self) -> bool:
        """Whether the guest still has this copy."""
        try:
            self._session.ask("stage-status", self._lineage.correlation, candidateID=self.id)
        except Refused as refusal:
            if refusal.code != "candidate-unavailable":
                raise
            return False
        return True

    @offscreen_step
    def build(self, timeout: float | None = None) -> "Product":
        """Build this copy in the guest, wait for the result, and return the product.

        Raises `BuildFailed` with the tools' output, or `GuestTimeout` after `timeout` seconds, which is by default
        the profile's `deadlines.build`.
        """
        return self.start_build().wait(timeout)

    @offscreen_step
    def start_build(self) -> "Build":
        """Start a build and return at once, so that the test can watch it or cancel it."""
        # The guest stays busy until the last action of a cancelled job has ended.
        for _ in self._session.tries(self._session.context.build_seconds):
            try:
                report = self._session.do("build-start", self._lineage.correlation, candidateID=self.id)
            except Refused as refusal:
                if refusal.code != "build-busy":
                    raise
            else:
                return self.build_of(BuildReceipt.from_rows(report.rows))
        raise GuestTimeout("the guest stayed busy with another build", category=Category.BUILD_BUSY)

    def build_of(self, receipt: BuildReceipt) -> "Build":
        """Return the build of this copy that the guest's `receipt` describes."""
        return Build(self._lineage, self, receipt)

    @offscreen_step
    def promote(self) -> None:
        """Make this copy the guest's active project.

        Raises `Refused` with the code `guest-diverged` if the active project has changed since it was imported.
        """
        report = self._session.do("promote", self._lineage.correlation, candidateID=self.id)
        require_same("promotion", digest=(report["Promoted digest"], self.digest))

    @offscreen_step
    def discard(self) -> None:
        """Remove this copy from the guest."""
        self._session.context.account.ask_to_end(self._lineage.product_name)  # The guest quits its product.
        self._session.do("stage-discard", self._lineage.correlation, candidateID=self.id)

    def __repr__(self) -> str:
        return f"<Candidate {self.id}>"


class Build:
    """A build in the guest, from `Candidate.start_build`. The guest runs one build at a time."""

    def __init__(self, lineage: Lineage, candidate: Candidate, receipt: BuildReceipt) -> None:
        self.candidate = candidate
        self.job = receipt.job
        self._lineage = lineage
        self._session = lineage.session
        self._progress = "no"
        self._check(receipt)

    @offscreen_step
    def status(self) -> BuildReceipt:
        """Ask the guest how the build stands. The answer's `state` is a word such as `running` or `succeeded`."""
        report = self._session.ask("build-status", self._lineage.correlation)
        self._progress = dict(report.rows).get("Actions", "no")
        return self._check(BuildReceipt.from_rows(report.rows))

    @offscreen_step
    def wait_until_running(self, timeout: float | None = None) -> None:
        """Wait until the build has left the queue. Raises `GuestError` if it ended before it was seen running."""
        receipt = self._wait_for(lambda state: state is not BuildState.QUEUED, timeout)
        if receipt.state is not BuildState.RUNNING:
            raise GuestError(
                f"the build was never seen running: it is {receipt.state}", category=Category.BUILD_ENDED
            )

    @offscreen_step
    def cancel(self) -> None:
        """Cancel the build, and wait until it has stopped. Raises `GuestError` if it ended in another way first."""
        self._session.do("build-cancel", self._lineage.correlation)
        require_same("build", state=(self._ending(None).state, BuildState.CANCELLED))

    @offscreen_step
    def wait(self, timeout: float | None = None) -> "Product":
        """Wait until the build ends, and return its product. It raises as `Candidate.build` does."""
        receipt = self._ending(timeout)
        if receipt.state is not BuildState.SUCCEEDED:
            raise BuildFailed(self._lineage.product_name, receipt.state, receipt.transcript)
        require_same("build", source_digest=(receipt.source_digest, self.candidate.digest))
        return Product(self._lineage, self.candidate, receipt)

    def _ending(self, timeout: float | None) -> BuildReceipt:
        receipt = self._wait_for(lambda state: state.terminal, timeout)
        receipt = replace(receipt, transcript=build_log(self._session, self.candidate.id, receipt.transcript))
        self._session.keep_receipt("build", asdict(receipt), self._lineage.correlation)
        return receipt

    def _wait_for(self, reached: Callable[[BuildState], bool], timeout: float | None) -> BuildReceipt:
        seconds = self._session.context.build_seconds if timeout is None else timeout
        for _ in self._session.tries(seconds):
            if reached((receipt := self.status()).state):
                return receipt
        raise GuestTimeout(
            f"the build of {self._lineage.product_name} is still {receipt.state} after {seconds:g} s, "
            f"with {self._progress} actions done",
            category=Category.BUILD_TIMEOUT,
        )

    def _check(self, receipt: BuildReceipt) -> BuildReceipt:
        require_same(
            "build",
            job=(receipt.job, self.job),
            candidate=(receipt.candidate_id, self.candidate.id),
            project=(receipt.project_id, self._lineage.project_id),
            toolchain=(receipt.toolchain, self._session.toolchain),
        )
        return receipt


class Product:
    """The application that a build made. The guest forgets it when the next build starts."""

    def __init__(self, lineage: Lineage, candidate: Candidate, receipt: BuildReceipt) -> None:
        self.candidate = candidate
        self.receipt = receipt
        self._lineage = lineage

    @step
    def test(self) -> Application:
        """Launch the product, check that the new process is this very build, and return the running application."""
        app, rows = self._launch("test")
        receipt = TestReceipt.from_rows(rows)
        require_same(
            "test",
            project=(receipt.project_id, self._lineage.project_id),
            toolchain=(receipt.toolchain, self.receipt.toolchain),
        )
        self._require_this_product("test", receipt)
        return app

    @step
    def run(self) -> Application:
        """Launch the product and return the running application, without the project's test plan that `test` runs."""
        app, rows = self._launch("run")
        self._require_this_product("run", RunReceipt.from_rows(rows))
        return app

    def _launch(self, operation: str) -> tuple[Application, list[tuple[str, str]]]:
        lineage, session = self._lineage, self._lineage.session
        desktop = desktop_of(session, lineage.correlation)
        session.arm_scene()
        Intent(desktop).before_action(Action("launch", AppView(lineage.product_name)))
        with starting(desktop, identity := Identity(lineage.product_name, lineage.creator)):
            desktop.account.launched.add(identity.name)  # It may start even if the answer is lost.
            rows = session.do(operation, lineage.correlation, productRef=self.receipt.product_ref).rows
            return adopt(desktop, identity), rows

    def _require_this_product(self, kind: str, receipt: TestReceipt | RunReceipt) -> None:
        require_same(
            kind,
            product=(receipt.product_ref, self.receipt.product_ref),
            product_digest=(receipt.product_digest, self.receipt.product_digest),
        )

    def __repr__(self) -> str:
        return f"<Product {self._lineage.product_name!r} {self.receipt.product_ref}>"
