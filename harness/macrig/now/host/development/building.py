"""The guest's one build job, and what can be done with its product."""

import asyncio
import time

from macrig.now.formats.receipts import OpenReceipt, ReceiptError, RunReceipt, TestReceipt
from macrig.now.formats.states import BuildState, CandidateState
from macrig.now.host.contract import arguments as a
from macrig.now.host.contract.results import Completed
from macrig.now.host.development.operation import BUILD, Work
from macrig.now.host.refusal import Refusal
from macrig.now.wire.messages import CommandResult

OPEN = "development-open"
LAUNCH_POLL_SECONDS = 0.25


def _build_report(work: Work, result: CommandResult) -> Completed:
    work.observe_build(result)
    return work.report(BUILD, result.rows, work.session.page_problem)


async def start(work: Work, request: a.BuildCandidate | a.BuildProject) -> None:
    await work.session.show_projects_page()
    # A new job erases the last one from the guest's memory, so its ending is recorded first.
    before, _ = await work.build_status()
    if isinstance(request, a.BuildCandidate):
        args, facts = {"candidateID": request.candidate_id}, {"candidate": request.candidate_id}
        candidate = work.candidates.get(request.candidate_id)
        state = candidate and candidate.state
        if state and state is not CandidateState.GUEST_VERIFIED and not state.terminal:
            problem = f"A sealed candidate is built once, and this one is {state}. Stage again."
            raise Refusal("now-development-build-unsettled", problem)
    else:
        args, facts = {"projectID": request.project_id}, {"project": request.project_id}
    await work.decide(
        BUILD,
        {"action": "start", **args},
        lambda result: _build_report(work, result),
        on_refusal=None,
        job=before.job or "",
        **facts,
    )


async def reconcile_start(work: Work, facts: dict[str, str]) -> None:
    build, result = await work.build_status()
    ours = build.candidate_id == facts.get("candidate") and facts.get("project") in (None, build.project_id)
    if build.job and build.job != facts["job"] and ours:
        work.settle(lambda: _build_report(work, result))
    elif build.job == facts["job"] or (build.job is None and facts["session"] == work.session.id):
        work.not_applied("the guest has no new job")
    elif build.job is None and not facts["job"]:
        # Either the request never arrived or the guest has restarted since. No job or product is left.
        work.not_applied("the guest has no job")


async def cancel(work: Work, request: a.BuildCancel) -> None:
    before, _ = await work.build_status()
    await work.decide(
        BUILD, {"action": "cancel"}, lambda result: _build_report(work, result), job=before.job or ""
    )


async def reconcile_cancel(work: Work, facts: dict[str, str]) -> None:
    build, result = await work.build_status()
    if (build.job or "") != facts["job"]:
        return
    if build.state is BuildState.CANCELLED:
        work.settle(lambda: _build_report(work, result))
    else:
        work.not_applied(f"the job is {build.state}")


async def run(work: Work, request: a.RunProduct) -> None:
    def conclude(result: CommandResult) -> Completed:
        _require_product(RunReceipt.from_rows(result.rows), request.product_ref)
        return work.report("development-run", result.rows)

    await work.decide("development-run", {"productRef": request.product_ref}, conclude)


async def test(work: Work, request: a.TestProduct) -> None:
    def conclude(result: CommandResult) -> Completed:
        receipt = TestReceipt.from_rows(result.rows)
        _require_product(receipt, request.product_ref)
        work.candidates.record_test(receipt.product_digest, receipt.test_id)
        return work.report("development-test", result.rows)

    await work.decide("development-test", {"productRef": request.product_ref}, conclude)


def _require_product(receipt: RunReceipt | TestReceipt, product_ref: str) -> None:
    if receipt.product_ref != product_ref:
        raise ReceiptError(f"The receipt is for {receipt.product_ref}, not {product_ref}.")


async def open_project(work: Work, request: a.OpenProject) -> None:
    def conclude(result: CommandResult) -> Completed:
        if result.get("State") == "launching":
            problem = "CodeKitten was launched, and has not yet accepted the project."
            raise Refusal("codekitten-launch-timeout", problem, "unknown")
        try:
            opened = OpenReceipt.from_rows(result.rows).project_id
            if opened != request.project_id:
                raise ReceiptError(f"The receipt is for project {opened}.")
        except ReceiptError as error:
            raise Refusal("codekitten-acceptance-unproven", str(error), "answered") from None
        return work.report(OPEN, result.rows)

    # The first request only launches CodeKitten; the guest must be asked again to hand the project over.
    deadline = time.monotonic() + work.session.timeout
    while True:
        await work.decide(OPEN, {"projectID": request.project_id}, conclude)
        attempt = work.attempts.get(work.attempt_id)
        if not attempt or attempt.code != "codekitten-launch-timeout":
            return
        if time.monotonic() > deadline:
            problem = f"CodeKitten was launched, but was not ready within {work.session.timeout:g} s."
            raise Refusal("codekitten-launch-timeout", problem, "answered")
        await asyncio.sleep(LAUNCH_POLL_SECONDS)
