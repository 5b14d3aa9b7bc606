"""One machine's connection to its NOW host."""

from macrig.base.errors import InputError, RigError
from macrig.driver.now import Now
from macrig.driver.qualification import qualify
from macrig.driver.session import Context, Session
from macrig.rig.hosts.builtin import BuiltinHost
from macrig.rig.hosts.external import AttachedHost, CommandHost
from macrig.rig.mac import Mac, Setup
from macrig.switchboard.tap import WireTap


class Connection:
    """Making one starts the host, which then loads while the machine does. The host lasts through restarts."""

    def __init__(self, mac: Mac, setup: Setup) -> None:
        profile, events = setup.profile, setup.events
        if profile.settings.wire is None:
            raise InputError(f"`now` needs a guest that runs NOW, and {profile.path} has no [wire].")
        self._mac = mac
        self._setup = setup
        self._now: Now | None = None
        self._host: BuiltinHost | CommandHost | AttachedHost
        if profile.settings.host.url:
            self._host = AttachedHost(profile)
        elif profile.settings.host.command:
            self._host = CommandHost(profile, mac.scratch / "host", events)
        else:
            self._host = BuiltinHost(setup.launch.hosts, mac.scratch / "host", events)
        setup.holds.callback(self._host.close)
        deadlines = profile.settings.deadlines
        context = Context(
            events.record,
            mac.pause,
            mac.screenshot,
            profile.settings.wire.projects,
            deadlines.build,
            deadlines.scene,
            deadlines.redial,
            has_toolchain=profile.settings.wire.toolchain,
        )
        self._session = Session(self._host, context)
        self._is_joined = False
        setup.holds.callback(self._session.transport.close)

    @property
    def now(self) -> Now | None:
        """None until `qualify` has passed."""
        return self._now

    @property
    def launched(self) -> set[str]:
        return self._session.launched

    def qualify(self) -> Now:
        """Give the host the guest's line, and check what only a host can ask about. Each life needs this."""
        record, name = self._setup.events.record, self._setup.profile.settings.host.name
        if not self._is_joined:
            self._host.join(self._mac.switchboard, self._mac.pause)
            self._is_joined = True
        if name and self._host.kind != "builtin":
            record("identity", facts={"host_name": name})
        self.launched.clear()
        tap = WireTap(self._mac.switchboard, record)
        asked = len(tap.commands("development"))
        qualify(self._session)
        if len(tap.commands("development")) == asked:
            message = (
                "the host drives another guest than this test's. Disconnect that one, or use another host."
            )
            raise RigError(message, category="wrong-guest")
        self._now = self._now or Now(self._session)
        return self._now
