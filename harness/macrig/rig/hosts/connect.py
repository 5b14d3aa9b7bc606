"""One machine's host, and joining it to the guest for the development loop."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from macrig.base.errors import InputError, RigError
from macrig.driver.now import Now
from macrig.driver.qualification import qualify
from macrig.driver.session import Context, Session
from macrig.evidence.events import EventLog
from macrig.profiles.profile import Profile
from macrig.rig.hosts.builtin import BuiltinHost, HostFactory
from macrig.switchboard.switchboard import Switchboard
from macrig.switchboard.tap import WireTap

if TYPE_CHECKING:
    from macrig.rig.hosts.external import AttachedHost, CommandHost


class Loop:
    """Making one starts the host, which then loads while the machine does. `holds` ends it."""

    def __init__(
        self,
        profile: Profile,
        factory: Callable[[], HostFactory],
        scratch: Path,
        events: EventLog,
        holds: ExitStack,
    ) -> None:
        settings = profile.settings
        if settings.wire is None:
            raise InputError(f"the now fixture needs a guest that runs NOW. Add [wire] to {profile.path}.")
        self._settings, self._wire, self._events, self._holds = settings, settings.wire, events, holds
        self.launched: set[str] = set()
        self._host: BuiltinHost | CommandHost | AttachedHost
        if settings.host.url or settings.host.command:
            from macrig.rig.hosts import external

            self._host = (
                external.AttachedHost(profile)
                if settings.host.url
                else external.CommandHost(profile, scratch / "host", events)
            )
        else:
            self._host = BuiltinHost(factory(), scratch / "host", events)
        holds.callback(self._host.close)

    def open(
        self, switchboard: Switchboard, pause: Callable[[float], None], screenshot: Callable[[str], object]
    ) -> Now:
        """Also qualifies what only a host can ask about."""
        deadlines, record = self._settings.deadlines, self._events.record
        self._host.join(switchboard, pause)
        context = Context(
            record, pause, screenshot, self._wire.projects, deadlines.build, deadlines.scene, deadlines.redial
        )
        session = Session(self._host, context)
        self.launched = session.launched
        self._holds.callback(session.transport.close)
        if self._settings.host.name and self._host.kind != "builtin":
            record("identity", facts={"host_name": self._settings.host.name})
        qualify(session)
        if not WireTap(switchboard, record).commands("development"):
            message = (
                "the host drives another guest than this test's. Disconnect that one, or use another host."
            )
            raise RigError(message, category="wrong-guest")
        return Now(session)
