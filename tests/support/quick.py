"""The pytest plugin behind `--quick`, which leaves out each test that needs QEMU, a browser or a second Python.

A test that asks for such a fixture is deselected. Any other is skipped at the moment when it would start one.
Hypothesis tries only a few examples.
"""

import multiprocessing.process
import os
import pty
import re
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

_SLOW_FIXTURES = {"vm", "now", "forks", "browser", "linux_images"}
_SLOW_PROGRAMS = re.compile(r"qemu-system.*|python.*|pytest|macrig")
_MOST_EXAMPLES = 10


def pytest_collection_modifyitems(config, items):
    slow = {item: _SLOW_FIXTURES.intersection(getattr(item, "fixturenames", ())) for item in items}
    config.hook.pytest_deselected(items=[item for item in items if slow[item]])
    items[:] = [item for item in items if not slow[item]]
    for item in items:
        # Hypothesis keeps a function's settings on the function, and a state machine's on its test class.
        for owner, name in ((item.function, "_hypothesis_internal_use_settings"), (item.cls, "settings")):
            if isinstance(old := getattr(owner, name, None), settings):
                setattr(owner, name, settings(old, max_examples=min(old.max_examples, _MOST_EXAMPLES)))


@pytest.fixture(scope="session", autouse=True)
def _skip_at_a_slow_program():
    start = subprocess.Popen.__init__

    def start_if_quick(process, args, *more, **options):
        program = Path(os.fsdecode(args[0] if isinstance(args, list | tuple) else args)).name
        if _SLOW_PROGRAMS.fullmatch(program):
            pytest.skip(f"--quick does not start {program}")
        start(process, args, *more, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(subprocess.Popen, "__init__", start_if_quick)
        patch.setattr(
            multiprocessing.process.BaseProcess, "start", lambda _: pytest.skip("--quick does not fork")
        )
        patch.setattr(pty, "fork", lambda: pytest.skip("--quick does not start a program on a terminal"))
        yield
