"""Candidates on the guest: stage, discard and promote, and finding out how an interrupted one ended."""

import contextlib
import re
import secrets
from dataclasses import replace

from macrig.base.errors import InputError
from macrig.base.request_errors import NeverSent, Refused
from macrig.classic import macbinary
from macrig.classic.files import MacFile, Tree
from macrig.now.formats.ckproject import MANIFEST
from macrig.now.formats.states import CandidateState
from macrig.now.host.contract import arguments as a
from macrig.now.host.contract.results import Completed
from macrig.now.host.development.candidates import Candidate
from macrig.now.host.development.operation import PROJECT, STAGE, Work
from macrig.now.host.projects.edits import read_manifest
from macrig.now.host.refusal import Refusal, as_refusal
from macrig.now.wire.errors import Unsendable
from macrig.now.wire.messages import MAX_PATH, CommandResult, Message

MAX_FILES = 128
SEAL = "finalize"


async def stage(work: Work, request: a.Stage) -> None:
    candidate, tree = _plan(work, request)

    def record() -> None:
        work.dispatch(candidate=candidate.id)
        work.candidates.put(candidate)

    prepare = {"action": "prepare", "candidateID": candidate.id, "projectID": candidate.project_id}
    try:
        await work.session.command(STAGE, prepare, record)
    except Refused:
        work.candidates.advance(candidate.id, CandidateState.DISCARDED)
        raise
    try:
        try:
            for path, file in tree.items():
                await _put(work, candidate.id, path, file)
        except Refused as error:
            raise Refusal(
                "now-development-transfer-failed", f"{path!r} was refused: {error}", "answered"
            ) from None
        work.candidates.advance(candidate.id, CandidateState.GUEST_TRANSFERRED)
        try:
            sealed = await work.session.command(STAGE, _seal(candidate))
        except Refused:
            if not request.projects_folder or not await _accept_reserved_areas(
                work, candidate, tree, request.projects_folder
            ):
                raise
            sealed = await work.session.command(STAGE, _seal(candidate))
        _check_seal(candidate, sealed)
    except NeverSent as error:
        raise Refusal(
            "session-changed", f"Staging {candidate.id} stopped part way. {error}", "unknown"
        ) from None
    except (Refused, Refusal) as error:
        refusal = as_refusal(error)
        await _roll_back(work, candidate.id)
        flagged = [path for path, file in tree.items() if file.flags]
        hint = (
            f" The guest drops Finder flags, and {flagged[0]!r} has some; set them to 0." if flagged else ""
        )
        raise Refusal(refusal.code, refusal.message + hint, "answered") from None
    work.settle(lambda: _staged(work, candidate))


async def reconcile_stage(work: Work, facts: dict[str, str]) -> None:
    candidate = work.candidates.get(facts["candidate"])
    is_sent = candidate and candidate.state is CandidateState.GUEST_TRANSFERRED
    if candidate and is_sent and await work.has_candidate(candidate.id) and await _sealed(work, candidate):
        work.settle(lambda: _staged(work, candidate))
    else:
        await _roll_back(work, facts["candidate"])
        work.not_applied(f"{facts['candidate']} was never sealed")


def _plan(work: Work, request: a.Stage) -> tuple[Candidate, Tree]:
    try:
        project = work.projects.project(request.project_id)
        workspace = work.projects.workspace(request.workspace_id) if request.workspace_id else None
    except Refusal as error:
        raise _stage_refused(error.message) from None
    if workspace and (workspace.project_id, workspace.lifecycle) != (project.project_id, "active"):
        raise _stage_refused("That workspace is not this project's active one.")
    if project.home == "guest" and not workspace:
        raise _stage_refused("A guest-home project is staged from a workspace. Give its workspaceID.")
    commit = workspace.current_commit if workspace else project.commit
    tree = work.projects.tree(commit)
    _check_stageable(tree)
    candidate = Candidate(
        id=f"candidate-{secrets.token_hex(8)}",
        project_id=project.project_id,
        workspace_id=request.workspace_id,
        revision=workspace.base_revision if workspace else project.revision,
        commit=commit,
        digest=workspace.content_digest if workspace else project.content_digest,
        file_count=len(tree),
        base_guest_digest=workspace.base_guest_digest if workspace else None,
    )
    return candidate, tree


def _stage_refused(message: str) -> Refusal:
    return Refusal("now-development-stage-refused", message)


def _check_stageable(tree: Tree) -> None:
    if len(tree) > MAX_FILES:
        raise _stage_refused(f"The project has {len(tree)} files, and a candidate holds {MAX_FILES}.")
    described = read_manifest(tree).finder_info
    spellings: dict[str, str] = {}
    for path in tree:
        parts = path.split("/")
        prefixes = ("/".join(parts[: count + 1]) for count in range(len(parts)))
        problem = None
        if len(path) > MAX_PATH or not all(re.fullmatch("[ -9;-~]{1,31}", part) for part in parts):
            problem = f"each name is at most 31 ASCII characters with no colon, and a path at most {MAX_PATH}"
        elif any(spellings.setdefault(prefix.lower(), prefix) != prefix for prefix in prefixes):
            problem = "it differs from another path only in case"
        if problem:
            raise Refusal("now-development-path-unrepresentable", f"HFS cannot hold {path!r}: {problem}.")
        if path != MANIFEST and path not in described:
            raise _stage_refused(
                f"{path!r} has no file-info record. Give it a file record and Finder fields."
            )


async def _put(work: Work, candidate_id: str, path: str, file: MacFile) -> None:
    *folders, name = path.split("/")
    options = {"developmentCandidate": candidate_id, "createParents": True}
    stream = macbinary.encode(name, file)
    await work.session.link.put(
        ":".join(folders), name, stream, options=options, timeout=work.session.timeout
    )


async def _accept_reserved_areas(work: Work, candidate: Candidate, sent: Tree, projects_folder: str) -> bool:
    """Read an unsealed copy back, and take its digest if it differs only where Mac OS may write.

    Returns False if no file differs. Any other difference is refused, naming the file.
    """
    held = {}
    for path, file in sent.items():
        place = f"{projects_folder}:.NOW Candidates:{candidate.id}:{path.replace('/', ':')}"
        try:
            _, held[path] = macbinary.decode(await work.session.link.get(place, timeout=work.session.timeout))
        except (Refused, Unsendable, InputError):
            return False
        if _without_reserved_area(held[path]) != _without_reserved_area(file):
            problem = f"The guest's copy of {path!r} is not what was sent."
            raise Refusal("now-development-candidate-mismatch", problem, "answered")
    if differing := [path for path in sent if held[path].resource != sent[path].resource]:
        as_held = {path: replace(file, resource=held[path].resource) for path, file in sent.items()}
        commit = work.projects.commit(as_held, candidate.commit)  # A promotion would make this tree active.
        candidate.project_digest, candidate.reserved_area_differs = candidate.digest, differing
        candidate.commit, candidate.digest = commit.id, commit.digest
        candidate.state = CandidateState.GUEST_TRANSFERRED
        work.candidates.put(candidate)
    return bool(differing)


def _without_reserved_area(file: MacFile) -> tuple[object, ...]:
    """Bytes 16 to 127 of a resource fork are the system's, and closing the fork can overwrite them."""
    fork = file.resource
    return file.data, len(fork), fork[:16], fork[128:], file.type, file.creator, file.flags


def _seal(candidate: Candidate) -> Message:
    measured = {"expectedDigest": candidate.digest, "expectedFiles": candidate.file_count}
    return {"action": SEAL, "candidateID": candidate.id, **measured}


def _check_seal(candidate: Candidate, result: CommandResult) -> None:
    if result.get("Digest") != candidate.digest:
        problem = f"The guest sealed digest {result.get('Digest')}, and the host staged {candidate.digest}."
        raise Refusal("now-development-candidate-mismatch", problem, "answered")


async def _sealed(work: Work, candidate: Candidate) -> bool:
    """Seal a fully transferred candidate, or find that the lost request already did."""
    with contextlib.suppress(Refused):
        return (await work.session.command(STAGE, _seal(candidate))).get("Digest") == candidate.digest
    # A second seal and a wrong digest share one code. Offering a file that is already there tells them
    # apart, and changes nothing: only a sealed candidate is "unavailable" where an open one says "exists".
    try:
        await _put(work, candidate.id, MANIFEST, work.projects.tree(candidate.commit)[MANIFEST])
    except Refused as refusal:
        return refusal.code == "candidate-unavailable"
    return False


def _staged(work: Work, candidate: Candidate) -> Completed:
    work.candidates.advance(candidate.id, CandidateState.GUEST_VERIFIED)
    rows = {
        "Candidate": candidate.id,
        "State": "verified and inactive",
        "Files": candidate.file_count,
        "Digest": candidate.digest,
        "Project digest": candidate.project_digest,
        "Reserved area differs": ", ".join(candidate.reserved_area_differs) or None,
    }
    return work.report(STAGE, rows.items(), "The guest's active project, if it has one, was not touched.")


async def _roll_back(work: Work, candidate_id: str) -> None:
    """Remove a half-staged candidate from the guest. A copy that cannot be removed stays in `loop-status`."""
    with contextlib.suppress(Refused, NeverSent):
        if await work.has_candidate(candidate_id):
            await work.session.command(STAGE, {"action": "discard", "candidateID": candidate_id})
        work.candidates.advance(candidate_id, CandidateState.DISCARDED)


async def discard(work: Work, request: a.StageDiscard) -> None:
    candidate_id = request.candidate_id
    candidate = work.candidates.get(candidate_id)
    if candidate and not candidate.state.terminal and not await work.has_candidate(candidate_id):
        note = "This guest has no copy of the candidate, so only the host's record was closed."
        work.settle(lambda: _discarded(work, candidate_id, note))
        return
    args = {"action": "discard", "candidateID": candidate_id}
    await work.decide(STAGE, args, lambda _: _discarded(work, candidate_id), candidate=candidate_id)


async def reconcile_discard(work: Work, facts: dict[str, str]) -> None:
    if await work.has_candidate(facts["candidate"]):
        work.not_applied("the candidate is still on the guest")
    else:
        work.settle(lambda: _discarded(work, facts["candidate"]))


def _discarded(work: Work, candidate_id: str, note: str | None = None) -> Completed:
    work.candidates.advance(candidate_id, CandidateState.DISCARDED)
    return work.report(STAGE, [("Candidate", candidate_id), ("State", "discarded")], note)


async def promote(work: Work, request: a.Promote) -> None:
    await work.build_status()
    candidate = work.candidates.get(request.candidate_id)
    if candidate is None:
        raise Refusal("now-development-candidate-unavailable", "This host did not stage that candidate.")
    if candidate.base_guest_digest is None:
        raise Refusal("now-development-promotion-refused", "Only a guest-home project can be promoted.")
    if candidate.state is not CandidateState.BUILD_SUCCEEDED:
        problem = f"Only a candidate that built can be promoted, and this one is {candidate.state}."
        raise Refusal("now-development-promotion-refused", problem)

    def conclude(result: CommandResult) -> Completed:
        digests = result.get("Previous digest"), result.get("Promoted digest")
        if digests != (candidate.base_guest_digest, candidate.digest):
            problem = (
                f"The guest replaced {digests[0]} with {digests[1]}, but the host asked it to replace "
                f"{candidate.base_guest_digest} with {candidate.digest}. The old tree is in .NOW Backups."
            )
            raise Refusal("now-development-promotion-unsettled", problem, "answered")
        return _promoted(work, candidate)

    def on_refusal(refusal: Refused) -> None:
        if current := dict(refusal.rows).get("Current digest"):
            work.projects.record_guest_digest(candidate.project_id, current)

    args = {"action": "promote", "candidateID": candidate.id, "baseGuestDigest": candidate.base_guest_digest}
    await work.decide(STAGE, args, conclude, on_refusal=on_refusal, candidate=candidate.id)


async def reconcile_promote(work: Work, facts: dict[str, str]) -> None:
    candidate = work.candidates.get(facts["candidate"])
    if candidate is None or await work.has_candidate(candidate.id):
        work.not_applied("the candidate is still inactive")
        return
    active = await work.session.command(PROJECT, {"projectID": candidate.project_id, "cursor": 0})
    if active.get("Digest") == candidate.digest:
        work.settle(lambda: _promoted(work, candidate))


def _promoted(work: Work, candidate: Candidate) -> Completed:
    assert candidate.workspace_id
    work.projects.record_promotion(candidate.workspace_id, candidate.commit, f"Promote {candidate.id}")
    work.candidates.advance(candidate.id, CandidateState.PROMOTED)
    rows = {
        "Candidate": candidate.id,
        "State": "promoted",
        "Previous digest": candidate.base_guest_digest,
        "Promoted digest": candidate.digest,
    }
    return work.report(STAGE, rows.items())
