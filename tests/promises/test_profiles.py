from dataclasses import asdict

import pytest
from macrig.profiles.profile import load_profile
from promises.kept import V1, V2, losses, recorded


@pytest.mark.parametrize(
    ("release", "name"),
    [(release, name) for release in (V1, V2) for name in recorded("settings.json", release)],
)
def test_a_profile_means_what_it_meant(release, name):
    """Each has every key that there was, with the value that it gives or the default."""
    settings = load_profile(str(release / name), release / "project").settings
    assert losses(recorded("settings.json", release)[name], asdict(settings)) == []


@pytest.mark.parametrize("path", sorted(V1.parent.glob("v?/**/vm-images/*.toml")), ids=lambda path: path.stem)
def test_a_profile_loads_with_each_of_its_faults(path):
    root = path.parent.parent
    for fault in (None, *load_profile(str(path), root).table.get("faults", ())):
        assert load_profile(str(path), root, fault).fault == fault


@pytest.mark.long
def test_they_boot(old):
    assert len(old.pytest("test_profiles.py").passed().rungs) == 5
