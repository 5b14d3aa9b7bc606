"""One machine's connection to its NOW host."""

import shutil
from pathlib import Path

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, InputError, RigError
from macrig.now.api import Now
from macrig.now.client.backend import desktop_of
from macrig.now.client.qualification import qualify
from macrig.now.client.session import Context, Session
from macrig.now.host_process.builtin import BuiltinHost
from macrig.now.host_process.external import AttachedHost, CommandHost
from macrig.now.switchboard.tap import WireTap
from macrig.rig.mac import Mac, Setup
from macrig.rig.watching import Watching
from macrig.ui.desktop import Desktop
from macrig.ui.inspection import locator_lines

_NOT_STORE = "traffic*"
"""The built-in host's record of its traffic is evidence, so it is never rewound."""


class Connection:
    """A machine's NOW host. It starts at once, so that it loads while the machine does, and lasts through restarts."""

    def __init__(self, mac: Mac, setup: Setup, watching: Watching) -> None:
        profile, events = setup.profile, setup.events
        if profile.settings.wire is None:
            raise InputError(f'The image "{profile.name}" has no NOW, so there is no `vm.now`. Use `vm`.')
        self._mac = mac
        self._setup = setup
        self.now: Now | None = None
        """The `now` fixture's object, or None until `qualify` has passed."""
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
            watching.note_crash,
            profile.settings.wire.projects,
            deadlines.build,
            deadlines.scene,
            deadlines.redial,
            has_toolchain=profile.settings.wire.toolchain,
            account=watching.account,
            signs=watching.signs,
            while_silent=watching.while_agent_is_silent,
        )
        self._session = Session(self._host, context)
        self._is_joined = False
        setup.holds.callback(self._session.transport.close)

    @property
    def desktop(self) -> Desktop:
        return desktop_of(self._session)

    def require_own_host(self) -> None:
        """Raise `InputError` unless macrig started the host, and so can save and restore its store."""
        if not self._host.can_restart:
            raise InputError(
                "macrig did not start this host, so it cannot save its store. Use the built-in host."
            )

    def locators(self) -> list[str]:
        """Return Python source for a locator of everything on the desktop."""
        self._session.arm_scene()
        desktop = desktop_of(self._session)
        for _ in desktop.tries(deadline := desktop.deadline(None)):
            if not (snapshot := desktop.backend.read(None, 0)).unread:
                return locator_lines(snapshot, "now")
        raise GuestTimeout(f"the desktop could not be read in {deadline}: {snapshot.unread}")

    def save(self, folder: Path) -> None:
        """End the host, and copy its store into `folder`."""
        self._host.close()
        shutil.copytree(self._host.store, folder / "host", ignore=shutil.ignore_patterns(_NOT_STORE))

    def load(self, folder: Path | None) -> None:
        """Start the host again on the store that was saved in `folder`, or on an empty one."""
        self.require_own_host()
        self._host.close()
        self._mac.switchboard.detach()
        for path in (path for path in self._host.store.glob("*") if not path.match(_NOT_STORE)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        if folder:
            shutil.copytree(folder / "host", self._host.store, dirs_exist_ok=True)
        self._host.start()
        self._is_joined = False

    def qualify(self) -> Now:
        """Connect the host to the guest, check them both, and return `now`. It is needed after each boot or rewind."""
        record, name = self._setup.events.record, self._setup.profile.settings.host.name
        if not self._is_joined:
            self._host.join(self._mac.switchboard, self._mac.pause)
            self._is_joined = True
        if name and self._host.kind != "builtin":
            record("identity", facts={"host_name": name})
        tap = WireTap(self._mac.switchboard, record)
        asked = len(tap.commands("development"))
        qualify(self._session)
        if len(tap.commands("development")) == asked:
            message = (
                "the host drives another guest than this test's. Disconnect that one, or use another host."
            )
            raise RigError(message, category=Category.WRONG_GUEST)
        if self.now is None:
            self._require_assumed_share(now := Now(self._session))
            self.now = now
        return self.now

    def _require_assumed_share(self, now: Now) -> None:
        """Files are installed before NOW can say what it shares. In another folder, a test would find an old build."""
        profile = self._setup.profile
        assumed = self._mac.disks.assumed_share if profile.settings.install else None
        if assumed and (shared := now.files.root) and shared.lower() != assumed.lower():
            raise GuestError(
                f'NOW shares "{shared}", and the files were installed in "{assumed}". '
                f'Set share = "{shared}" under [wire] in {profile.path}.',
                category=Category.INSTALL_REFUSED,
            )
