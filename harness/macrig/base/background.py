"""The event loop, on a thread of its own, that serves every machine while test code blocks."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


@cache
def loop() -> asyncio.AbstractEventLoop:
    event_loop = asyncio.new_event_loop()
    threading.Thread(target=event_loop.run_forever, name="macrig", daemon=True).start()
    return event_loop


def start(work: Coroutine[Any, Any, T]) -> Future[T]:
    """Begin `work` on the loop, without waiting for it."""
    return asyncio.run_coroutine_threadsafe(work, loop())


def run(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` on the loop and wait for it. Ctrl-C cancels it."""
    future = start(work)
    try:
        return future.result()
    finally:
        future.cancel()
