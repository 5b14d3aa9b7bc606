"""`now_list_machines`, `now_list_processes`, `now_request_quit` and `now_bring_to_front`."""

import contextlib
import time
import uuid
from dataclasses import dataclass
from typing import Literal

from macrig.base.request_errors import Refused
from macrig.now.host.config import Deadlines
from macrig.now.host.contract import arguments as a
from macrig.now.host.contract import results as r
from macrig.now.host.contract.base import timestamp
from macrig.now.host.contract.control import Fronted
from macrig.now.host.guests import Guests, Session
from macrig.now.host.refusal import NotNow, Refusal, as_refusal
from macrig.now.wire.errors import WIRE_ERRORS
from macrig.now.wire.link import ListedProcess
from macrig.now.wire.messages import Message

MAX_PROCESSES = 48
_KINDS = ("application", "background", "finder")
_STALE = "now-process-reference-stale"
_NOT_FOUND = "now-process-not-found"


def quit_envelope(refusal: Refusal) -> r.Quit:
    return r.Quit(**refusal.as_outcome({_STALE: "stale", _NOT_FOUND: "notFound"}))


def health(guests: Guests, wire_port: int, compatibility: r.Compatibility) -> r.Machines:
    session = guests.current
    problems = {
        "now-guest-rejected": guests.last_rejection,
        "now-projects-page-not-shown": session.page_problem if session else None,
    }
    report = r.Health(
        state="connected" if session else "listening",
        observed_at=timestamp(),
        listening_port=wire_port,
        session_id=session.uuid if session else None,
        guest=_guest_health(session) if session else None,
        roster=[session.reference] if session else [],
        issues=[
            r.Issue(code=code, severity="warning", message=message, process_ids=[])
            for code, message in problems.items()
            if message
        ],
        compatibility=compatibility,
    )
    return r.Machines(health=report)


def _guest_health(session: Session) -> r.GuestHealth:
    link = session.link
    quiet = time.monotonic() - link.last_traffic
    return r.GuestHealth(
        reference=session.reference,
        name=session.reference.name,
        version=link.hello.version,
        build=link.hello.build,
        agent_access=link.agent_access,
        operating_system=link.hello.os,
        machine_model=link.hello.machine_model,
        connected_at=timestamp(session.connected_at),
        last_traffic=timestamp(time.time() - quiet),
        quiet_for=round(quiet, 3),
        pings_answered=link.pings_answered,
        frames_received=link.frames_received,
    )


@dataclass(frozen=True)
class _Sighting:
    session_id: str
    at: float
    process: ListedProcess


class ProcessTools:
    def __init__(self, guests: Guests, deadlines: Deadlines) -> None:
        self._guests = guests
        self._lifetime = deadlines.process_reference
        self._sightings: dict[str, _Sighting] = {}

    async def list_processes(self, request: a.Addressed) -> r.Processes:
        session = self._guests.require(request.guest)
        found = await _processes(session)
        if len(found) > MAX_PROCESSES:
            problem = f"The guest runs {len(found)} processes, and the limit is {MAX_PROCESSES}."
            raise Refusal("now-process-list-too-large", problem, "answered")
        now = time.time()
        self._sightings = {
            key: seen for key, seen in self._sightings.items() if now - seen.at <= self._lifetime
        }
        listed = []
        for process in found:
            reference = f"now-process-{uuid.uuid4()}" if process.psn else None
            if reference:
                self._sightings[reference] = _Sighting(session.id, now, process)
            listed.append(_described(process, reference))
        snapshot = r.ProcessSnapshot(
            session_id=session.uuid, guest=session.reference, observed_at=timestamp(now), processes=listed
        )
        return r.Processes(snapshot=snapshot)

    async def request_quit(self, request: a.OnProcess) -> r.Quit:
        session = self._guests.require(request.guest)
        seen, process = await self._revalidate(session, request.reference)
        revalidated_at = timestamp()
        reply = await _tell(session, process, "quit")
        receipt = r.QuitReceipt(
            session_id=session.uuid,
            snapshot_observed_at=timestamp(seen.at),
            revalidated_at=revalidated_at,
            acknowledged_at=timestamp(),
            process=_described(process, request.reference),
            guest_message=str(reply.get("reason") or reply.get("outcome") or ""),
        )
        return r.Quit(outcome="requestSent", request_sent=receipt)

    async def bring_to_front(self, request: a.OnProcess) -> Fronted:
        """Bring a process to the front. The switch waits until the guest next yields, so it may not show yet."""
        session = self._guests.require(request.guest)
        _, process = await self._revalidate(session, request.reference)
        revalidated_at = timestamp()
        await _tell(session, process, "front")
        landed = False
        with contextlib.suppress(NotNow):
            landed = any(now.front and now.psn == process.psn for now in await _processes(session))
        return Fronted(
            reference=request.reference,
            name=process.name,
            outcome="fronted" if landed else "unconfirmed",
            revalidated_at=revalidated_at,
            observed_at=timestamp(),
        )

    async def _revalidate(self, session: Session, reference: str) -> tuple[_Sighting, ListedProcess]:
        seen = self._sightings.get(reference)
        if seen is None or seen.session_id != session.id or time.time() - seen.at > self._lifetime:
            problem = f"A process reference lasts {self._lifetime:g} s, in one guest session. List again."
            raise Refusal(_STALE, problem)
        # Mac OS reuses serial numbers, so the number alone could name a newer process.
        old, psn = seen.process, seen.process.psn
        same = [
            p for p in await _processes(session) if (p.psn, p.name, p.creator) == (psn, old.name, old.creator)
        ]
        if not same:
            raise Refusal(_NOT_FOUND, f"{old.name} is no longer running.")
        return seen, same[0]


async def _tell(session: Session, process: ListedProcess, verb: Literal["quit", "front"]) -> Message:
    assert process.psn, "only a process with a serial number is given a reference"
    try:
        return await session.link.tell_process(verb, process.psn, timeout=session.timeout)
    except WIRE_ERRORS as error:
        ending = "refused" if isinstance(error, Refused) else "outcome-unknown"
        raise Refusal(f"now-{verb}-{ending}", str(error), as_refusal(error).delivery) from None


async def _processes(session: Session) -> list[ListedProcess]:
    try:
        return await session.link.processes(timeout=session.timeout)
    except WIRE_ERRORS as error:
        raise NotNow("now-process-list-unavailable", str(error), as_refusal(error).delivery) from None


def _described(process: ListedProcess, reference: str | None) -> r.Process:
    return r.Process(
        reference=reference,
        name=process.name,
        kind=process.kind if process.kind in _KINDS else "unknown",
        code=process.code,
        creator=process.creator,
        size_kb=process.size_kb,
        front=process.front,
        serial=list(process.psn) if process.psn else None,
    )
