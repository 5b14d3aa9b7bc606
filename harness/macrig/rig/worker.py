"""The worker that listens on a port in the guest, and its `hello`."""

import asyncio
import json
from typing import Any

from macrig.base.errors import GuestError
from macrig.base.waiting import Deadline, pauses
from macrig.profiles.settings import Worker

_HELLO = b'{"proto":1,"id":1,"verb":"hello","args":{}}\n'
_REPLY_SECONDS = 5.0


async def ask_worker(port: int, deadline: Deadline) -> dict[str, Any] | str:
    """The result of its `hello`, or what happened the last time instead."""
    # QEMU's forward accepts long before the guest listens, so only a reply counts.
    for pause in pauses(0.02, 2):
        answer = await _ask_once(port, min(_REPLY_SECONDS, max(deadline.remaining, 0.5)))
        if isinstance(answer, dict) or deadline.expired:
            break
        await asyncio.sleep(min(pause, deadline.remaining))
    return answer


async def _ask_once(port: int, seconds: float) -> dict[str, Any] | str:
    try:
        async with asyncio.timeout(seconds):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            try:
                writer.write(_HELLO)
                line = await reader.readline()
            finally:
                writer.close()
        reply = json.loads(line.decode("mac_roman")) if line else None
    except TimeoutError:
        return "the guest does not answer on that port"
    except OSError:
        reply = None
    except (ValueError, RecursionError):
        return "what answers there does not send JSON"
    if reply is None:
        return "the guest refuses connections to that port"
    result = reply.get("result") if isinstance(reply, dict) and reply.get("ok") is True else None
    return result if isinstance(result, dict) else f"it answered {str(reply)[:200]}"


def worker_identity(result: dict[str, Any], expected: Worker) -> dict[str, Any]:
    found = {"machineId": result.get("machineId"), "policyDigest": result.get("policyDigest")}
    if not found["policyDigest"]:
        raise GuestError("the worker answered without a policyDigest", category="wrong-worker")
    for key, wanted in (("machineId", expected.machine_id), ("policyDigest", expected.policy_digest)):
        if wanted is not None and found[key] != wanted:
            message = f"the worker's {key} is {found[key]!r}, and the profile expects {wanted!r}"
            raise GuestError(message, category="wrong-worker")
    return {"worker_machine": found["machineId"], "worker_policy": found["policyDigest"]}
