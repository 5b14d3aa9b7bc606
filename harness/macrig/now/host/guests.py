"""The guest that the host drives. There is one machine per wire port, and its newest connection wins."""

import asyncio
import contextlib
import logging
import time
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from macrig.now.host.config import Deadlines
from macrig.now.host.contract.results import GuestReference, Identity
from macrig.now.host.identity import COMPANION_PROTOCOL, HOST_BUILD
from macrig.now.host.refusal import NotNow
from macrig.now.host.tasks import spawn
from macrig.now.host.traffic import Traffic
from macrig.now.wire.errors import WIRE_ERRORS, ProtocolError
from macrig.now.wire.link import GuestLink
from macrig.now.wire.messages import CommandResult

log = logging.getLogger(__name__)
MACHINE = "guest-1"
VIEW_PROJECTS = {"menu": 141, "item": 13, "titleLeft": 110}


class Session:
    """One connection of the guest application. No reference outlives it."""

    def __init__(self, link: GuestLink, deadlines: Deadlines) -> None:
        self.link = link
        self.timeout = deadlines.command
        self.uuid = str(uuid.uuid4()).upper()
        self.id = f"{MACHINE}-{self.uuid.lower()}"
        self.connected_at = time.time()
        self.page_problem: str | None = None
        self._page_shown = False
        self._page_lock = asyncio.Lock()

    @property
    def reference(self) -> GuestReference:
        name = self.link.hello.name
        return GuestReference(
            id=MACHINE,
            session_id=self.id,
            name=name or MACHINE,
            reported_name=name,
            id_is_auto_assigned=True,
            id_is_anchored=False,
        )

    async def command(
        self, name: str, args: Mapping[str, Any] | None = None, before_send: Callable[[], None] | None = None
    ) -> CommandResult:
        return await self.link.command(name, args, timeout=self.timeout, before_send=before_send)

    async def show_projects_page(self) -> None:
        """Open NOW's Projects page, without which a build does not advance. A failure is kept in `page_problem`."""
        async with self._page_lock:
            if self._page_shown or self.link.agent_access != "full":
                return
            try:
                processes = await self.link.processes(timeout=self.timeout)
                psn = next((process.psn for process in processes if process.is_self), None)
                if psn is None:
                    raise ProtocolError("The guest's process list does not say which process is NOW.")
                await self.command("menuact", VIEW_PROJECTS | psn.arguments)
                self._page_shown, self.page_problem = True, None
            except WIRE_ERRORS as error:
                self.page_problem = (
                    f"NOW's Projects page could not be opened: {error} "
                    "A build stays at 0 actions until someone chooses View > Projects on the guest."
                )
                log.warning("%r", self.page_problem)


def identity_of(session: Session | None) -> Identity:
    return Identity(
        host_build=HOST_BUILD,
        companion_protocol=COMPANION_PROTOCOL,
        machine=MACHINE if session else None,
        guest_build=session.link.hello.build if session else None,
        guest_session=session.id if session else None,
    )


class Guests:
    def __init__(self, deadlines: Deadlines, traffic: Traffic) -> None:
        self._traffic = traffic
        self.on_session: list[Callable[[Session], object]] = []
        self.last_rejection: str | None = None
        self._deadlines = deadlines
        self._session: Session | None = None
        self._resident: GuestLink | None = None

    @property
    def current(self) -> Session | None:
        return self._session if self._session and self._session.link.close_reason is None else None

    def require(self, address: str | None = None) -> Session:
        """Return the current session, or raise NotNow if there is none or `address` names another."""
        session = self.current
        if session is None:
            raise NotNow("now-guest-unavailable", "No guest is connected.")
        if address in (None, MACHINE) or str(address).lower() == session.id:
            return session
        if str(address).startswith(f"{MACHINE}-"):
            raise NotNow("now-guest-session-ended", f"That session has ended. The guest is now {session.id}.")
        raise NotNow("now-guest-not-connected", f"That guest is not connected. This host drives {MACHINE}.")

    def optional(self, address: str | None) -> Session | None:
        """Return the current session or None, for tools that work without a guest. A named guest must be connected."""
        return self.require(address) if address else self.current

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            link = await GuestLink.accept(reader, writer, observe=self._traffic.observer())
        except ProtocolError as error:
            self.last_rejection = str(error)
            log.warning("a connection to the wire port was rejected: %r", self.last_rejection)
            return
        if link.hello.resident:
            if self._resident:
                self._resident.close("a newer resident connection replaced it")
            self._resident = link
        else:
            self._begin(Session(link, self._deadlines))
        await self._drop_when_silent(link)
        log.info("a connection from %r ended: %r", link.hello.name, link.close_reason)

    def close(self) -> None:
        for link in (self._session and self._session.link, self._resident):
            if link:
                link.close("the host is stopping", bye="shutting-down")

    def _begin(self, session: Session) -> None:
        if self._session:
            self._session.link.close(f"guest session {self._session.id} was replaced by {session.id}")
        self._session, self.last_rejection = session, None
        log.info(
            "guest session %s began: %r, build %r",
            session.id,
            session.link.hello.name,
            session.link.hello.build,
        )
        spawn(session.show_projects_page())
        for listener in self.on_session:
            listener(session)

    async def _drop_when_silent(self, link: GuestLink) -> None:
        while link.close_reason is None:
            # An alert can starve the application for minutes while the Extension still pings.
            heard = max(link.last_traffic, self._resident.last_traffic if self._resident else 0)
            left = heard + self._deadlines.silence - time.monotonic()
            if left <= 0:
                link.close(f"the guest was silent for {self._deadlines.silence:g} s")
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(link.wait_closed(), left)
