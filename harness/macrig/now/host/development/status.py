"""`loop-status` and `attempt-status`: enough to finish a loop with nothing remembered."""

from collections.abc import Iterator

from macrig.now.formats.receipts import BuildReceipt
from macrig.now.formats.states import AttemptState, BuildState, CandidateState
from macrig.now.host.attempts import Attempt, Attempts
from macrig.now.host.contract.results import Group
from macrig.now.host.development.candidates import LOST, Candidate
from macrig.now.host.guests import Session
from macrig.now.wire.messages import CommandResult

Rows = Iterator[tuple[str, object]]
MAX_LISTED = 8
MAX_ROWS = 16


def attempt_group(attempts: Attempts, attempt_id: str, name: str) -> Group:
    attempt, state = attempts.get(attempt_id), attempts.state(attempt_id)
    rows: list[tuple[str, object]] = [("Attempt", attempt_id), ("State", state)]
    if attempt:
        ended = state is not AttemptState.RUNNING
        rows += [
            ("Operation", attempt.operation),
            ("Correlation", attempt.correlation_id),
            ("Outcome", attempt.outcome if ended else None),
            ("Code", attempt.code if ended else None),
            ("Candidate", attempt.facts.get("candidate")),
        ]
    return Group.of(name, rows)


def loop_groups(
    attempts: Attempts,
    retained: list[Candidate],
    session: Session | None,
    job: tuple[BuildReceipt, CommandResult] | None,
) -> list[Group]:
    build = job and job[0]
    active = [*attempts.running(), *attempts.unresolved()]
    if (last := attempts.last_dispatched()) and last.unprovable and last.outcome == "unknown":
        active.append(last)
    recovery = _recovery(attempts, retained, build)
    listed = [f"{candidate.id} | {candidate.state}" for candidate in retained[:MAX_LISTED]]
    summary = [
        ("Authority", "NOW Projects root"),
        ("Guest session", session.uuid if session else "disconnected"),
        *(("Retained candidate", entry) for entry in listed or ["none"]),
        ("Recovery", recovery["Advice"]),
    ]
    groups = [Group.of("development-loop", summary)]
    if job:
        groups.append(Group.of("active-build", job[1].rows))
    groups += [attempt_group(attempts, attempt.id, "active-operation") for attempt in active]
    if receipt := attempts.last_terminal():
        groups.append(Group.of("last-receipt", list(_receipt_rows(receipt))[:MAX_ROWS]))
    groups += [Group.of("retained-candidate", _candidate_rows(candidate, build)) for candidate in retained]
    return [*groups, Group.of("recovery", recovery.items())]


def _receipt_rows(attempt: Attempt) -> Rows:
    yield from (("Attempt", attempt.id), ("Operation", attempt.operation), ("Outcome", attempt.outcome))
    yield "Correlation", attempt.correlation_id
    result = attempt.result or {}
    if problem := result.get("refused") or result.get("unavailable") or result.get("failure"):
        yield from (("Code", problem["code"]), ("Message", problem["message"]))
    if report := result.get("completed"):
        yield from ((row["label"], row["value"]) for row in report["groups"][0]["rows"])
    if changed := result.get("project") or result.get("workspace"):
        labels = ("Project", "Workspace", "Revision", "Digest")
        keys = ("projectID", "workspaceID", "revision", "contentDigest")
        yield from zip(labels, map(changed.get, keys), strict=True)


def _candidate_rows(candidate: Candidate, build: BuildReceipt | None) -> Rows:
    reason, action = _standing(candidate, build)
    yield from {
        "Candidate": candidate.id,
        "Lifecycle": candidate.state,
        "Project": candidate.project_id,
        "Workspace": candidate.workspace_id,
        "Revision": candidate.revision,
        "Commit": candidate.commit,
        "Digest": candidate.digest,
        "Job": candidate.job,
        "Product": candidate.product_ref or "unavailable",
        "Product digest": candidate.product_digest,
        "Test": candidate.test_id,
        "Kept because": reason,
        "Next": action,
    }.items()


def _standing(candidate: Candidate, build: BuildReceipt | None) -> tuple[str, str]:
    """Why a candidate is still there, and the operation that takes it further."""
    match candidate.state:
        case CandidateState.GUEST_VERIFIED if candidate.job:
            return "its build has not ended", "build-status"
        case CandidateState.GUEST_VERIFIED:
            return "it is sealed and has not been built", "build-start"
        case CandidateState.BUILD_FAILED:
            endings = {
                LOST: "the guest forgot its build",
                BuildState.SUCCEEDED: "its files changed before the build",
            }
            return endings.get(
                str(candidate.job_state), f"its build ended as {candidate.job_state}"
            ), "stage-discard"
        case CandidateState.BUILD_SUCCEEDED if candidate.test_id:
            return "it was built and tested", "promote" if candidate.base_guest_digest else "stage-discard"
        case CandidateState.BUILD_SUCCEEDED if build is None or build.job == candidate.job:
            return "it was built and has not been tested", "test"
        case CandidateState.BUILD_SUCCEEDED:
            return "it was built, but the guest no longer holds its product", "stage-discard"
    return "its staging has not finished", "stage-discard"


def _recovery(
    attempts: Attempts, retained: list[Candidate], build: BuildReceipt | None
) -> dict[str, str | None]:
    if running := attempts.running():
        advice = f"Wait for attempt {running[0].id} ({running[0].operation}), which is running."
        return {"Action": "wait", "Attempt": running[0].id, "Advice": advice}
    if attempts.unresolved() or (retained and build is None):
        advice = "Wait for the guest to connect and answer, then ask again."
        return {"Action": "wait-for-guest", "Advice": advice}
    last = attempts.last_dispatched()
    if last and last.outcome == "unknown":
        advice = (
            f"The guest cannot say how attempt {last.id} ({last.operation}) ended. Look at its processes."
        )
        return {"Action": "inspect", "Attempt": last.id, "Advice": advice}
    if retained:
        newest = retained[0]
        reason, action = _standing(newest, build)
        advice = f"Call {action}: {newest.id} is kept because {reason}."
        return {"Action": action, "Candidate": newest.id, "Product": newest.product_ref, "Advice": advice}
    if build and build.job and not build.state.terminal:
        return {"Action": "build-status", "Advice": f"Call build-status until {build.job} ends."}
    return {"Action": "none", "Advice": "no action"}
