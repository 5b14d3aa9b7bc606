"""The tools that launch an application and act on it directly. Each sends one command to the guest, once."""

import uuid
from collections.abc import Callable
from typing import Any

from macrig.base.request_errors import OutcomeUnknown, Refused
from macrig.now.host.contract import arguments as a
from macrig.now.host.contract import control as c
from macrig.now.host.contract.base import Model, timestamp
from macrig.now.host.guests import Guests
from macrig.now.host.machines import ProcessTools
from macrig.now.host.refusal import Refusal, as_refusal
from macrig.now.wire.errors import ProtocolError
from macrig.now.wire.messages import MAX_FIELD_TEXT, CommandResult, Message, objects, required

_NOT_FOUND = "now-software-not-found"


def envelope(refusal: Refusal) -> c.NotDone:
    return c.NotDone(**refusal.as_outcome({_NOT_FOUND: "notFound"}))


def _done(receipt: Model) -> c.Done[Any]:
    return c.Done[Any](completed=receipt)


class ControlTools:
    def __init__(self, guests: Guests, processes: ProcessTools, hurry_scene: Callable[[], None]) -> None:
        self._guests = guests
        self._processes = processes
        self._hurry_scene = hurry_scene
        self._software: dict[str, tuple[str, str]] = {}
        """The guest session and the name, by reference."""

    async def launch_software(self, request: c.LaunchByName | c.LaunchAgain) -> c.Launched:
        session = self._guests.require(request.guest)
        if isinstance(request, c.LaunchByName):
            reference, name = f"now-software-{uuid.uuid4()}", request.name
        else:
            reference = request.reference
            minted_in, name = self._software.get(reference, ("", ""))
            if minted_in != session.id:
                raise Refusal("now-software-reference-stale", "That reference is not of this guest session.")
        if ":" in name:
            raise Refusal(_NOT_FOUND, "An application's name has no colon. This tool takes no path.")
        running = any(p.name == name for p in await session.link.processes(timeout=session.timeout))
        observed_at = timestamp()
        reply = await self._send(request, "launch", "launch", {"target": name})
        self._software[reference] = session.id, name
        receipt = c.LaunchReceipt(
            session_id=session.uuid,
            catalog_observed_at=observed_at,
            acknowledged_at=timestamp(),
            software=c.Software(reference=reference, name=name, running=running),
            guest_message=" ".join(value for _, value in reply.rows) or "The guest acknowledged the launch.",
        )
        return c.Launched(launched=receipt)

    async def bring_to_front(self, request: a.OnProcess) -> c.Done[Any]:
        fronted = await self._processes.bring_to_front(request)
        self._hurry_scene()
        return _done(fronted)

    async def observe_elements(self, request: c.InProcess) -> c.Done[Any]:
        tree = (await self._send(request, "observe-elements", "elements", _arguments(request))).details
        observation = c.Observation(
            scope=required(tree, "scope", str),
            count=required(tree, "count", int),
            truncated=required(tree, "truncated", bool),
            live=required(tree, "live", int),
            processes=objects(tree, "processes"),
        )
        return _done(observation)

    async def window_act(self, request: c.WindowAct) -> c.Done[Any]:
        await self._send(request, "window-act", "winact", _arguments(request))
        return _done(c.Dispatched(window=request.window, action=request.action, dispatched_at=timestamp()))

    async def control_act(self, request: c.ControlAct) -> c.Done[Any]:
        await self._send(request, "control-act", "ctlact", _arguments(request))
        return _done(c.Dispatched(element=request.element, part=request.part, dispatched_at=timestamp()))

    async def menu_act(self, request: c.MenuAct) -> c.Done[Any]:
        arguments = _arguments(request)
        if request.serial_hi is None:
            # The guest always wants the serial number, so that a menu is never chosen in whatever is in front.
            session = self._guests.require(request.guest)
            for process in await session.link.processes(timeout=session.timeout):
                arguments |= process.psn.arguments if process.front and process.psn else {}
        result = await self._send(request, "menu-act", "menuact", arguments)
        receipt = c.Dispatched(
            menu=request.menu,
            item=request.item,
            title_left=request.title_left,
            identity=result.get("Identity"),
            dispatched_at=timestamp(),
        )
        return _done(receipt)

    async def text_get(self, request: c.OnElement) -> c.Done[Any]:
        result = await self._send(request, "text-get", "textget", _arguments(request))
        if (text := result.get("Text")) is None:
            raise ProtocolError("The guest's answer to textget has no Text row.")
        truncated = result.get("Truncated") != "no"
        return _done(
            c.TextReading(element=request.element, text=text, truncated=truncated, observed_at=timestamp())
        )

    async def text_set(self, request: c.TextSet) -> c.Done[Any]:
        if len(request.text) > MAX_FIELD_TEXT:
            problem = f"The guest takes {MAX_FIELD_TEXT} characters, and would drop the rest without a word."
            raise Refusal("now-text-set-invalid", problem)
        await self._send(request, "text-set", "textset", _arguments(request))
        return _done(
            c.Dispatched(
                element=request.element, requested_scalars=len(request.text), dispatched_at=timestamp()
            )
        )

    async def command(self, request: c.Command) -> c.Done[Any]:
        """Send any command to the guest. A refusal keeps the guest's own code, since the NOW app defines none
        for it."""
        session = self._guests.require(request.guest)
        asked = request.arguments.get("timeoutMs")
        timeout = session.timeout + (min(max(asked, 0), 60_000) / 1000 if isinstance(asked, int) else 0)
        try:
            result = await session.link.command(request.verb, request.arguments, timeout=timeout)
        finally:
            self._hurry_scene()
        return _done(c.Output(verb=request.verb, rows=list(map(list, result.rows)), details=result.details))

    async def _send(self, request: a.Addressed, family: str, verb: str, arguments: Message) -> CommandResult:
        try:
            return await self._guests.require(request.guest).command(verb, arguments)
        except (Refused, OutcomeUnknown) as error:
            ending = "refused" if isinstance(error, Refused) else "outcome-unknown"
            raise Refusal(f"now-{family}-{ending}", str(error), as_refusal(error).delivery) from None
        finally:
            self._hurry_scene()


def _arguments(request: a.Addressed) -> Message:
    """Return a request's arguments for the guest's command, which uses the same names."""
    return {key: value for key, value in request.to_json().items() if key != "guest"}
