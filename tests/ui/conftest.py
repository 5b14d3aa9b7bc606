import pytest
from support.scripted import ScriptedMac, clock  # noqa: F401


@pytest.fixture
def mac(clock):  # noqa: F811
    return ScriptedMac()
