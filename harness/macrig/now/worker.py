"""The worker that listens on a port in the guest, and its `hello`."""

import asyncio
import json
from typing import Any

from macrig.base.categories import Category
from macrig.base.errors import GuestError
from macrig.base.waiting import Deadline, pauses
from macrig.profiles.settings import Worker

_HELLO = b'{"proto":1,"id":1,"verb":"hello","args":{}}\n'
_REPLY_SECONDS, _KNOCK_SECONDS = 5.0, 0.5
_NO_ANSWER = "the guest does not answer on that port"


async def ask_worker(port: int, deadline: Deadline) -> dict[str, Any] | str:
    """The result of its `hello`, or what happened the last time instead.

    QEMU's forward accepts long before the guest listens, so only a reply counts. It repeats a knock that the guest
    missed only after six seconds, so a new try begins while the earlier ones still wait.
    """
    answer: dict[str, Any] | str = _NO_ANSWER
    tries: set[asyncio.Task[dict[str, Any] | str]] = set()
    try:
        for pause in pauses(0.02, _KNOCK_SECONDS):
            tries.add(asyncio.create_task(_ask_once(port)))
            ended, tries = await asyncio.wait(
                tries, timeout=_KNOCK_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
            for answer in (each.result() for each in ended):
                if isinstance(answer, dict):
                    return answer
            if deadline.expired:
                break
            if ended:
                await asyncio.sleep(min(pause, deadline.remaining))
        return answer
    finally:
        for each in tries:
            each.cancel()


async def _ask_once(port: int) -> dict[str, Any] | str:
    try:
        async with asyncio.timeout(_REPLY_SECONDS):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            try:
                writer.write(_HELLO)
                line = await reader.readline()
            finally:
                writer.close()
        reply = json.loads(line.decode("mac_roman")) if line else None
    except TimeoutError:
        return _NO_ANSWER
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
        raise GuestError("the worker answered without a policyDigest", category=Category.WRONG_WORKER)
    for key, wanted in (("machineId", expected.machine_id), ("policyDigest", expected.policy_digest)):
        if wanted is not None and found[key] != wanted:
            message = f"the worker's {key} is {found[key]!r}, and the profile expects {wanted!r}"
            raise GuestError(message, category=Category.WRONG_WORKER)
    return {"worker_machine": found["machineId"], "worker_policy": found["policyDigest"]}
