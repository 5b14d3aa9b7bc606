import pytest


@pytest.mark.macrig(image="firmware", attach="Shared")
def test_a_folder_is_a_cd(vm):
    assert "Read" in vm.firmware.run("dir cd:2,\\")
