"""Finder's Special > Shut Down, chosen over the wire: the one route that leaves Mac OS 9's volumes clean."""

import asyncio
import contextlib
from collections.abc import Collection

from macrig.base.errors import GuestError, GuestTimeout
from macrig.base.waiting import Deadline, pauses
from macrig.wire.errors import OutcomeUnknown, Refused
from macrig.wire.link import COMMAND_SECONDS, GuestLink
from macrig.wire.scene import Scene


def shut_down_arguments(scene: Scene) -> dict[str, int] | str:
    """The arguments of the `menuact` that shuts down, or why this scene does not allow it."""
    front, menubar = scene.front_process, scene.menubar
    if front is None or menubar is None:
        return f"the scene has no menu bar: {scene.incomplete or 'is the NOW Extension loaded?'}"
    if menubar.app != "Finder":
        return f"the menu bar belongs to {menubar.app!r}, not to the Finder"
    for menu in menubar.menus:
        for item in menu.items:
            if menu.title == "Special" and "shut down" in item.title.lower() and menu.left is not None:
                return {"menu": menu.id, "item": item.index, "titleLeft": menu.left, **front.psn.arguments}
    return "the Finder shows no Special > Shut Down"


def dismissal(scene: Scene, programs: Collection[str]) -> dict[str, object] | None:
    """The arguments of the `ditemact` that closes a dialog of one of these programs, by Cancel if it can."""
    for window in scene.windows:
        buttons = {item.title: item for item in window.dialog_items if item.enabled and item.ref}
        if window.app in programs and window.visible and (item := buttons.get("Cancel") or buttons.get("OK")):
            return {"element": item.ref, "item": item.number}
    return None


async def dismiss_dialogs(link: GuestLink, programs: Collection[str], deadline: Deadline) -> None:
    """A program in a dialog ignores the Finder's request to quit."""
    waits = pauses(0.02)
    with contextlib.suppress(Refused, OutcomeUnknown):  # Shutting down then says what is in the way.
        while any(process.name in programs for process in await link.processes()) and not deadline.expired:
            scene = await link.scene()
            if arguments := dismissal(scene, programs):
                await link.command("ditemact", arguments)
            elif not any(process.error for process in scene.processes if process.name in programs):
                break
            await asyncio.sleep(next(waits))


async def choose_shut_down(link: GuestLink, deadline: Deadline) -> None:
    """Returning proves nothing: only QEMU's exit and the volumes do."""

    def patience() -> float:
        return min(COMMAND_SECONDS, max(deadline.remaining, 1))

    with contextlib.suppress(Refused, OutcomeUnknown):
        await link.command("front", {"target": "Finder"}, timeout=patience())

    # The first scene only arms the NOW Extension, and the Finder appears once it has run its event loop.
    for pause in pauses(0.001):
        try:
            arguments = shut_down_arguments(await link.scene(timeout=patience()))
        except (Refused, OutcomeUnknown) as error:
            arguments = str(error)
        if isinstance(arguments, dict):
            break
        if deadline.expired:
            raise GuestTimeout(f"could not choose Special > Shut Down in {deadline}: {arguments}")
        await asyncio.sleep(pause)

    assert isinstance(arguments, dict)
    try:
        await link.command("menuact", arguments, timeout=patience())
    except OutcomeUnknown:
        pass  # A guest that is shutting down may never answer.
    except Refused as refusal:
        raise GuestError(f"the guest refused Special > Shut Down: {refusal}", category="refused") from None
