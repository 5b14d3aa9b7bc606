from dataclasses import asdict

import pytest
from macrig.profiles.profile import load_profile
from promises.kept import V1, losses, recorded

SETTINGS = recorded("settings.json")


@pytest.mark.parametrize("name", SETTINGS)
def test_a_profile_means_what_it_meant(name):
    """Each has every key that there was, with the value that it gives or the default."""
    assert losses(SETTINGS[name], asdict(load_profile(str(V1 / name), V1 / "project").settings)) == []


@pytest.mark.parametrize("path", sorted(V1.rglob("vm-images/*.toml")), ids=lambda path: path.stem)
def test_a_profile_loads_with_each_of_its_faults(path):
    root = path.parent.parent
    for fault in (None, *load_profile(str(path), root).table.get("faults", ())):
        assert load_profile(str(path), root, fault).fault == fault


def test_they_boot(old):
    assert len(old.pytest("test_profiles.py").passed().rungs) == 5
