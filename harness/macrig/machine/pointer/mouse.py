"""The guest's mouse, for tests."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from macrig.base.errors import GuestTimeout, InputError
from macrig.base.steps import mark_target, step
from macrig.base.waiting import Deadline
from macrig.machine.geometry import Point, Target, as_point
from macrig.machine.machine import Machine
from macrig.machine.pointer.menus import Menus
from macrig.machine.pointer.pointer import Pointer, pointer_of


class Mouse:
    """`vm.mouse`. A target is a point (x, y) or a box, meaning its middle. Wait for a click's effect after
    sending it.

    Each action raises GuestTimeout if the pointer has not reached its target in `timeout` seconds.
    """

    def __init__(self, machine: Callable[[], Machine]) -> None:
        if machine().camera is None:
            raise InputError("this machine has no mouse. Set screen = true under [machine] in its profile.")
        self._machine = machine

    @property
    @step
    def position(self) -> Point:
        """The pointer's position. If that is not known, the pointer is first moved a little, which shows it."""
        if point := self._pointer.seen():
            return point
        with self._recorded("search") as event:
            event["point"] = point = self._pointer.reveal(self._machine().deadline(None))
        return point

    @step
    def move(self, target: Target, *, timeout: float | None = None) -> None:
        """Move the pointer to `target`, a point or a box: `vm.mouse.move((320, 240))`."""
        with self._recorded("move", point=(point := as_point(target))) as event:
            self._arrive(point, self._machine().deadline(timeout), event)

    @step
    def click(self, target: Target, *, timeout: float | None = None) -> None:
        """Move to `target` and click: `vm.mouse.click(vm.screen.wait_for_text("OK"))`."""
        self._click("click", 1, as_point(target), timeout)

    @step
    def double_click(self, target: Target, *, timeout: float | None = None) -> None:
        """Move to `target`, a point or a box, and click twice."""
        self._click("double_click", 2, as_point(target), timeout)

    @step
    def drag(self, start: Target, end: Target, *, timeout: float | None = None) -> None:
        """Drag from `start` to `end`. If `end` cannot be reached, return to `start`, let go, and raise GuestTimeout."""
        pointer, origin, goal = self._pointer, as_point(start), as_point(end)
        pointer.require_on_screen(origin, goal)
        with self._recorded("drag", point=origin, to=goal) as event:
            self._arrive(origin, self._machine().deadline(timeout), event)
            if watcher := self._machine().watcher:
                watcher.before_click(origin)
            with pointer.held():
                try:
                    pointer.bring_to(goal, self._machine().deadline(timeout))
                except GuestTimeout as error:
                    with suppress(GuestTimeout):
                        pointer.bring_to(origin, self._machine().deadline(timeout))
                    message = str(error).replace("no button was pressed", "the drag was given up")
                    raise GuestTimeout(message, category=error.category) from None
                mark_target(goal)
                if watcher:
                    watcher.before_release(goal)

    def _choose(self, path: tuple[str, ...], nth: int | None, timeout: float | None) -> None:
        """Choose a menu item, for `vm.menu`."""
        if (watcher := self._machine().watcher) and all(isinstance(name, str) for name in path):
            watcher.before_menu(path)
        with self._recorded("menu", path=list(path)) as event:
            Menus(self._pointer, self._machine().deadline(timeout)).choose(
                path, nth, lambda point: self._note(point, event)
            )

    def _click(self, action: str, times: int, point: Point, timeout: float | None) -> None:
        with self._recorded(action, point=point) as event:
            self._arrive(point, self._machine().deadline(timeout), event)
            if watcher := self._machine().watcher:
                watcher.before_click(point)
            self._pointer.click(times)

    def _arrive(self, point: Point, deadline: Deadline, event: dict[str, Any]) -> None:
        self._pointer.bring_to(point, deadline)
        self._note(point, event)

    def _note(self, point: Point, event: dict[str, Any]) -> None:
        """Take a screenshot with the pointer at its target, before the button changes the screen."""
        machine = self._machine()
        machine.screenshot(event["action"], only_if_changed=True)
        mark_target(point)
        event.update(point=point, reached=True, screenshot=machine.camera and machine.camera.newest)

    @contextmanager
    def _recorded(self, action: str, **facts: object) -> Iterator[dict[str, Any]]:
        """Record one `pointer` event for the block, however it ends."""
        event = {"action": action, "point": None, "reached": False, "screenshot": None, **facts}
        try:
            yield event
        finally:
            self._machine().record("pointer", **event)

    @property
    def _pointer(self) -> Pointer:
        return pointer_of(self._machine())
