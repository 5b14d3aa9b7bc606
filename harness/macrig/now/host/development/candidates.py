"""What the host knows about each inactive copy of a project that it has put on the guest."""

from pydantic import BaseModel

from macrig.now.formats.receipts import BuildReceipt
from macrig.now.formats.states import BuildState, CandidateState
from macrig.now.host.store import Store, Table

RETAINED = "retained"
LOST = "lost"


class Candidate(BaseModel):
    id: str
    project_id: str
    workspace_id: str | None
    revision: int
    commit: str
    digest: str
    file_count: int
    base_guest_digest: str | None
    """The digest at import. Only a project whose home is the guest has one, and only such a project can be promoted."""
    state: CandidateState = CandidateState.HOST_STAGED
    job: str | None = None
    job_state: str | None = None
    product_ref: str | None = None
    product_digest: str | None = None
    test_id: str | None = None
    project_digest: str | None = None
    """The digest of what was sent, if the guest's copy differs from it in the reserved area of resource forks."""
    reserved_area_differs: list[str] = []


class Candidates:
    def __init__(self, store: Store) -> None:
        self._table = Table(store, "candidate", Candidate)
        self.get = self._table.get

    def retained(self) -> list[Candidate]:
        """Return the candidates that are still on the guest, newest first."""
        return self._table.tagged(RETAINED)[::-1]

    def put(self, candidate: Candidate) -> None:
        self._table.put(candidate.id, candidate, "" if candidate.state.terminal else RETAINED)

    def advance(self, candidate_id: str, state: CandidateState) -> None:
        candidate = self.get(candidate_id)
        if candidate and not candidate.state.terminal:
            candidate.state = state
            self.put(candidate)

    def observe(self, build: BuildReceipt) -> None:
        """Bring the records into line with the guest's one job, whichever request revealed it."""
        for candidate in self.retained():
            if candidate.state is not CandidateState.GUEST_VERIFIED:
                continue
            if candidate.id == build.candidate_id:
                candidate.job, candidate.job_state = build.job, build.state
                if build.state is BuildState.SUCCEEDED and build.source_digest == candidate.digest:
                    candidate.state = CandidateState.BUILD_SUCCEEDED
                    candidate.product_ref, candidate.product_digest = build.product_ref, build.product_digest
                elif build.state.terminal:
                    candidate.state = CandidateState.BUILD_FAILED
            elif candidate.job:
                candidate.state, candidate.job_state = CandidateState.BUILD_FAILED, LOST
            self.put(candidate)

    def record_test(self, product_digest: str, test_id: str) -> None:
        for candidate in self.retained():
            if candidate.product_digest == product_digest:
                candidate.test_id = test_id
                self.put(candidate)
