"""The machines of `image bake` and `image qualify`, whose logs go to the cache and not into a run folder."""

import contextlib
from collections.abc import Iterator

from macrig.cache.store import Cache
from macrig.evidence.events import EventLog
from macrig.now.host_process.builtin import HostFactory
from macrig.rig.launch import Launch


@contextlib.contextmanager
def kept_logs(verb: str, image: str) -> Iterator[tuple[EventLog, Launch]]:
    """An event log in a new folder that the cache keeps, and the launch of a cold machine."""
    cache = Cache()
    entry = cache.new("kept", verb)
    try:
        entry.publish({"image": image})
        with contextlib.closing(EventLog(entry.path)) as events, contextlib.closing(HostFactory()) as hosts:
            yield events, Launch(cache, hosts, cold_reason=f"to {verb}")
    finally:
        entry.release()
