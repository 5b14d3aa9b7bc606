"""Turning other ways of stopping a run into Ctrl-C, so that the run tidies up and says what happened."""

import contextlib
import signal
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

import pytest


def interrupt_on_sigterm(config: pytest.Config) -> None:
    def interrupt(number: int, frame: FrameType | None) -> None:
        raise KeyboardInterrupt(signal.Signals(number).name)

    if threading.current_thread() is threading.main_thread():
        config.add_cleanup((cleanup := contextlib.ExitStack()).close)
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:
                cleanup.callback(signal.signal, number, signal.signal(number, interrupt))
        _repeat_lost_interrupts(config)


def _repeat_lost_interrupts(config: pytest.Config) -> None:
    """Resend an interrupt that Python drops because it landed in a destructor or a weak reference's callback."""
    usual, tests_thread = sys.unraisablehook, threading.get_ident()

    def on_dropped(dropped: "sys.UnraisableHookArgs") -> None:
        if isinstance(dropped.exc_value, KeyboardInterrupt):
            number = signal.Signals.__members__.get(str(dropped.exc_value), signal.SIGINT)
            # Sent at once, it would land in this hook and be dropped again.
            threading.Timer(0.1, signal.pthread_kill, [tests_thread, number]).start()
        else:
            usual(dropped)

    sys.unraisablehook = on_dropped
    config.add_cleanup(lambda: setattr(sys, "unraisablehook", usual))


def interrupt_when_orphaned(config: pytest.Config, is_busy: Callable[[], bool]) -> None:
    """Interrupt an xdist worker whose controller has gone. It would otherwise run on for five seconds or more."""
    plugins: Any = config.pluginmanager.get_plugins()
    channel = next(
        (plugin.channel for plugin in plugins if type(plugin).__name__ == "WorkerInteractor"), None
    )
    tests_thread = threading.get_ident()

    def watch(channel: Any) -> None:
        with contextlib.suppress(Exception):
            channel.waitclose()
        if is_busy():
            signal.pthread_kill(tests_thread, signal.SIGTERM)

    if channel is not None:
        threading.Thread(target=watch, args=[channel], name="macrig-controller-watch", daemon=True).start()
