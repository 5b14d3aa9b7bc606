"""runs/shard-1 and runs/shard-2 ran the first two. runs/killed ran all three."""

import os
import signal

import pytest

pytestmark = pytest.mark.macrig(image="firmware")


def test_one(vm):
    assert vm.firmware.run("1 .") == "1"


def test_two(vm):
    assert vm.firmware.run("2 .") == "2"


def test_kills_pytest(vm):
    os.kill(os.getpid(), signal.SIGKILL)
