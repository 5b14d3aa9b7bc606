"""What every development operation has to hand: one guest session, the stores, and its attempt."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from macrig.base.request_errors import Refused
from macrig.now.formats.receipts import BuildReceipt, ReceiptError
from macrig.now.host.attempts import Attempts
from macrig.now.host.contract.results import Completed, DevelopmentRefused, DevelopmentUnavailable, Group
from macrig.now.host.development.candidates import Candidates
from macrig.now.host.guests import Session, identity_of
from macrig.now.host.projects.store import ProjectStore
from macrig.now.host.refusal import NotNow, Refusal, as_refusal
from macrig.now.wire.errors import WIRE_ERRORS, NoReply
from macrig.now.wire.messages import CommandResult, Message

STAGE = "development-stage"
BUILD = "development-build"
PROJECT = "development-project"


def envelope(refusal: Refusal) -> DevelopmentRefused | DevelopmentUnavailable:
    if isinstance(refusal, NotNow):
        return DevelopmentUnavailable(unavailable=refusal.problem)
    return DevelopmentRefused(refused=refusal.problem)


def invalid(error: Exception) -> Refusal:
    return Refusal("now-development-invalid", f"The guest's answer is no proof. {error}", "answered")


@dataclass(frozen=True)
class Bench:
    session: Session
    projects: ProjectStore
    candidates: Candidates

    def report(self, verb: str, rows: Iterable[tuple[str, object]], note: str | None = None) -> Completed:
        return Completed.of(identity_of(self.session), verb, Group.of(verb, rows), note=note)

    def observe_build(self, result: CommandResult) -> BuildReceipt:
        try:
            build = BuildReceipt.from_rows(result.rows)
        except ReceiptError as error:
            raise invalid(error) from None
        self.candidates.observe(build)
        return build

    async def build_status(self) -> tuple[BuildReceipt, CommandResult]:
        result = await self.session.command(BUILD, {"action": "status"})
        return self.observe_build(result), result

    async def has_candidate(self, candidate_id: str) -> bool:
        try:
            await self.session.command(STAGE, {"action": "status", "candidateID": candidate_id})
        except Refused as refusal:
            if refusal.code != "candidate-unavailable":
                raise
            return False
        return True


@dataclass(frozen=True)
class Work(Bench):
    attempts: Attempts
    attempt_id: str

    def dispatch(self, **facts: str) -> None:
        self.attempts.dispatch(self.attempt_id, session=self.session.id, **facts)

    def settle(self, effect: Callable[[], Completed]) -> None:
        self.attempts.settle(self.attempt_id, effect)

    def refuse(self, refusal: Refusal) -> None:
        self.attempts.fail(self.attempt_id, refusal, envelope)

    def not_applied(self, finding: str) -> None:
        """Settle an interrupted attempt that the guest shows to have had no effect."""
        attempt = self.attempts.get(self.attempt_id)
        began = attempt.facts["session"] if attempt else self.session.id
        cause = "Its answer was lost"
        if began != self.session.id:
            cause = f"The guest session changed from {began} to {self.session.id}"
        problem = f"{cause}, and the attempt had no effect: {finding}. Try again with a new attempt ID."
        self.refuse(Refusal("now-development-not-applied", problem, "answered"))

    async def decide(
        self,
        verb: str,
        args: Message,
        conclude: Callable[[CommandResult], Completed],
        *,
        on_refusal: Callable[[Refused], None] | None = None,
        **facts: str,
    ) -> None:
        """Send the command that decides the attempt. Its answer settles it, however late it comes."""

        def answered(read: Callable[[], CommandResult]) -> None:
            try:
                result = read()
                self.settle(lambda: conclude(result))
            except ReceiptError as error:
                self.refuse(invalid(error))
            except (Refusal, *WIRE_ERRORS) as error:
                if on_refusal and isinstance(error, Refused):
                    on_refusal(error)
                self.refuse(as_refusal(error))

        def answered_late(late: asyncio.Future[Message | None]) -> None:
            if reply := late.result():
                answered(lambda: CommandResult.parse(reply))

        try:
            reply = await self.session.link.request(
                {"type": "command.request", "name": verb, "args": args},
                "command.result",
                timeout=self.session.timeout,
                before_send=lambda: self.dispatch(**facts),
            )
        except NoReply as error:
            error.late.add_done_callback(answered_late)
            raise
        answered(lambda: CommandResult.parse(reply))
