"""runs/passed ran the first test. runs/killed ran both."""

import os
import signal

import pytest

pytestmark = pytest.mark.macrig(image="firmware")


def test_one(vm):
    assert vm.firmware.run("1 .") == "1"


def test_kills_pytest(vm):
    os.kill(os.getpid(), signal.SIGKILL)
