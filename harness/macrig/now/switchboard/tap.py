"""The NOW wire of one machine, for tests that watch it or break it."""

from typing import Any

from macrig.base import background
from macrig.base.recording import Record
from macrig.base.steps import step
from macrig.now.switchboard.switchboard import Switchboard
from macrig.now.wire.messages import Message


class WireTap:
    """`vm.wire`: the connection between the NOW guest and its host, for tests that watch it or break it."""

    def __init__(self, switchboard: Switchboard, record: Record) -> None:
        self._switchboard = switchboard
        self._record = record

    def commands(self, name: str) -> list[dict[str, Any]]:
        """Return the arguments of each command called `name` that was sent to the guest:
        `vm.wire.commands("launch")`."""

        async def collect() -> list[dict[str, Any]]:
            sent = (message for message in self._switchboard.sent if _is_command(message, name))
            return [message.get("args", {}) for message in sent]

        return background.run(collect())

    @step
    def hang_up(self) -> None:
        """Drop the guest's connections, as a pulled cable would. It redials by itself."""
        self._record("fault", what="hang-up")
        background.run(self._switchboard.hang_up())

    @step
    def hang_up_before_reply(self, name: str) -> None:
        """Let the next command of this name reach the guest, then drop the connection with its reply."""
        request_ids = []

        def is_the_reply(sender: str, message: Message) -> bool:
            if _is_command(message, name):
                request_ids.append(message.get("id"))
            return message["type"] == "command.result" and message.get("id") in request_ids

        self._record("fault", what=f"hang-up before the reply to {name}")
        self._switchboard.cut_when = is_the_reply


def _is_command(message: Message, name: str) -> bool:
    return bool(message["type"] == "command.request" and message.get("name") == name)
