"""Ending a test's programs, then the Finder's Special > Shut Down: the one route that leaves volumes clean."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Awaitable, Callable, Collection

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout
from macrig.base.request_errors import OutcomeUnknown, Refused
from macrig.base.waiting import Deadline, pauses
from macrig.now.wire.link import COMMAND_SECONDS, GuestLink, ListedProcess
from macrig.now.wire.scene import MIRROR_IS_OFF, Item, Scene, Window, mirror_allowed
from macrig.ui.crashes import FINDER, Crashed, crash_in

DISMISSALS = ("Don't Save", "Discard", "Cancel", "No", "OK", "Done", "Quit")
"""Buttons that end a dialog, those that change least first."""
_EFFECT_SECONDS = 2.0
_HIDDEN_LEFT = 8192
_BUSY = (
    "act-timeout",
    "act-not-taken",
    "act-busy",
    "act-no-anchor",
    "menu-title-moved",
    "menu-item-disabled",
)


def shut_down_arguments(scene: Scene) -> dict[str, int] | str:
    """The arguments of the `menuact` that shuts down, or why this scene does not allow it."""
    front, menubar = scene.front_process, scene.menubar
    if front is None or menubar is None:
        return f"the scene has no menu bar: {scene.incomplete or 'is the NOW Extension loaded?'}"
    if menubar.app != FINDER:
        return f"the menu bar belongs to {menubar.app!r}, not to the Finder"
    for menu in menubar.menus:
        for item in menu.items:
            if menu.title == "Special" and "shut down" in item.title.lower() and menu.left is not None:
                return {"menu": menu.id, "item": item.index, "titleLeft": menu.left, **front.psn.arguments}
    return "the Finder shows no Special > Shut Down"


def dismissals(window: Window) -> list[Item]:
    """The buttons that may close a dialog, best first. An alert's only button counts, whatever its title."""
    buttons = {
        item.title.replace("\u2019", "'"): item
        for item in _shown(window)
        if item.enabled and item.ref and item.kind in ("pushButton", None)
    }
    known = [buttons[title] for title in DISMISSALS if title in buttons]
    pushed = [item for item in buttons.values() if item.kind]
    return known or (pushed if len(pushed) == 1 and not window.title else [])


def _shown(window: Window) -> list[Item]:
    return [
        item
        for item in window.dialog_items
        if item.visible and not (item.rect and item.rect.left > _HIDDEN_LEFT)
    ]


def _text(window: Window) -> str:
    return " ".join(item.title for item in _shown(window) if item.kind == "staticText")


def _windows(scene: Scene, program: str) -> list[Window]:
    return sorted((w for w in scene.windows if w.app == program and w.visible), key=lambda window: window.z)


class Leaving:
    """One guest's way out. It talks to the guest itself, so it works with a host that has died."""

    def __init__(
        self,
        launched: Collection[str],
        record: Callable[..., None],
        screenshot: Callable[[str], Awaitable[object]],
    ) -> None:
        self.crash: Crashed | None = None
        """The first that the Finder reported. Its alert was dismissed, so that Shut Down can go on."""
        self.stayed: list[str] = []
        """The launched programs that would not quit."""
        self._launched = launched
        self._record = record
        self._screenshot = screenshot
        self._presses: Counter[tuple[str, str, str]] = Counter()

    async def end_programs(self, link: GuestLink, deadline: Deadline) -> None:
        """Quit each launched program. One in a dialog ignores that, so its dialogs are dismissed, unsaved."""
        asked: set[object] = set()
        for pause in pauses(0.01) if self._launched else ():
            # A busy guest refuses a scene or an act, and may take it the next time.
            with contextlib.suppress(Refused, OutcomeUnknown):
                running = [p for p in await link.processes() if p.name in self._launched and not p.is_self]
                self.stayed = [process.name for process in running]
                if not running:
                    return
                await self._step_towards_exit(link, max(running, key=lambda process: process.front), asked)
            if deadline.expired:
                return
            await asyncio.sleep(pause)

    async def _step_towards_exit(self, link: GuestLink, process: ListedProcess, asked: set[object]) -> None:
        if process.psn is None:
            return
        if not process.front:
            await link.tell_process("front", process.psn)
        scene = await link.scene()
        if await self._dismiss_crash(link, scene):
            return
        windows = _windows(scene, process.name)
        if process.front and windows and await self._dismiss(link, windows[0]):
            asked.discard(process.psn)
        elif process.psn not in asked:
            await link.tell_process("quit", process.psn)
            asked.add(process.psn)

    async def look_for_crash(self, link: GuestLink, deadline: Deadline) -> None:
        """For a guest that is not shut down this way."""
        await self._finder_menu(link, deadline)

    async def choose_shut_down(self, link: GuestLink, deadline: Deadline) -> None:
        """Try until the Finder takes it. Only QEMU's exit and the volumes prove more."""
        for pause in pauses(0.05):
            arguments = await self._finder_menu(link, deadline)
            try:
                await link.command("menuact", arguments, timeout=_patience(deadline))
            except OutcomeUnknown:
                pass  # A guest that is shutting down may never answer.
            except Refused as refusal:
                self._record("shutdown-try", ok=False, problem=str(refusal))
                if refusal.code in _BUSY and not deadline.expired:
                    await asyncio.sleep(pause)
                    continue
                raise GuestError(
                    f"the guest refused Special > Shut Down: {refusal}", category=Category.REFUSED
                ) from None
            self._record("shutdown-try", ok=True)
            return

    async def obstacles(self, link: GuestLink) -> list[str]:
        """The dialogs that stand in the way of a Shut Down that was chosen. A crash's alert is one of them."""
        deadline, scene = Deadline(_EFFECT_SECONDS), await link.scene()
        while scene.incomplete and not deadline.expired:
            await asyncio.sleep(0.05)
            scene = await link.scene()
        await self._note_crash(scene)
        dialogs = (window for window in scene.windows if window.visible and dismissals(window))
        return [f"{window.app} shows a dialog: {_text(window) or window.title!r}" for window in dialogs]

    async def _finder_menu(self, link: GuestLink, deadline: Deadline) -> dict[str, int]:
        """Bring the Finder forward, as often as another program takes the front, and read its menu."""
        # After a program's end, the Finder must have run between two scenes to have shown its alert.
        wanted, readings, in_front = 2 if self._launched else 1, 0, False
        for pause in pauses(0.001):
            try:
                if not in_front:
                    with contextlib.suppress(Refused):
                        await link.command("front", {"target": FINDER}, timeout=_patience(deadline))
                # The first scene only arms the NOW Extension, and the Finder appears once it has run.
                scene = await link.scene(timeout=_patience(deadline))
                in_front = scene.front_process is not None and scene.front_process.name == FINDER
                arguments = shut_down_arguments(scene)
                if in_front and await self._dismiss_crash(link, scene):
                    arguments, readings = "the Finder shows a crash's alert", 0
            except (Refused, OutcomeUnknown) as error:
                arguments = str(error)
            if isinstance(arguments, dict) and ((readings := readings + 1) >= wanted or deadline.expired):
                return arguments
            if deadline.expired:
                break
            await asyncio.sleep(pause)
        with contextlib.suppress(Refused, OutcomeUnknown):
            if mirror_allowed((await link.command("mirror", timeout=1)).details) is False:
                arguments = MIRROR_IS_OFF
        raise GuestTimeout(f"could not choose Special > Shut Down in {deadline}: {arguments}")

    async def _dismiss_crash(self, link: GuestLink, scene: Scene) -> bool:
        alert, front = await self._note_crash(scene), scene.front_process
        return bool(alert and front and front.name == FINDER and await self._dismiss(link, alert))

    async def _note_crash(self, scene: Scene) -> Window | None:
        gone = sorted(set(self._launched) - {process.name for process in scene.processes})
        for window in _windows(scene, FINDER):
            if crash := crash_in(_text(window), " or ".join(gone) or None):
                if self.crash is None:
                    self.crash = crash
                    crash.illustrate(await self._screenshot("crash"))
                return window
        return None

    async def _dismiss(self, link: GuestLink, window: Window) -> bool:
        """Press the least tried of its ways out, and wait for the effect, so that no second press follows it."""
        if not (buttons := dismissals(window)):
            return False
        button = min(buttons, key=lambda item: self._presses[window.title, _text(window), item.title])
        await link.command("ditemact", {"element": button.ref, "item": button.number})
        self._presses[window.title, _text(window), button.title] += 1
        self._record("dismissal", application=window.app, text=_text(window), button=button.title)
        deadline = Deadline(_EFFECT_SECONDS)
        for pause in pauses(0.005):
            with contextlib.suppress(Refused):
                if window not in (await link.scene()).windows:
                    break
            if deadline.expired:
                break
            await asyncio.sleep(pause)
        return True


def _patience(deadline: Deadline) -> float:
    return min(COMMAND_SECONDS, max(deadline.remaining, 1))
