"""A pytest plugin that leaves out the rungs that the image's profile rules out.

The profile decides and the disk does not, so a disk that has lost NOW or MPW fails its rungs.
"""

import pytest

from macrig.base.errors import LEFT_OUT, UNSUPPORTED, InputError
from macrig.images.crash_check import installs_for
from macrig.plugin.planning import project_root, read_mark, read_options
from macrig.profiles.profile import DEFAULT_IMAGE, Profile, load_profile

_FROM_OUTSIDE = ("finder", "launch", "rewind-restart")
_WITHOUT_TOOLCHAIN = ("preflight", "conformance", "application")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    for item in [each for each in items if getattr(each, "module", pytest).__package__ == __package__]:
        mark = read_mark(item)
        try:
            options = read_options(config)
            image = mark.image or options.image or DEFAULT_IMAGE
            profile = load_profile(image, project_root(config), options.fault)
        except InputError:  # The run reports the mistake as it starts.
            profile = load_profile(DEFAULT_IMAGE, config.rootpath)
        has_now = profile.settings.wire is not None
        if mark.name == "preflight" and has_now != ("now" in getattr(item, "fixturenames", ())):
            items.remove(item)  # There is one preflight for a guest with NOW, and one for a guest without.
        elif lack := _lack(mark.name, profile):
            item.add_marker(pytest.mark.skip(reason=f"{UNSUPPORTED}{LEFT_OUT}{lack}"))
        elif mark.name == "crashes":
            installs = [f"{install.file}={install.to}" for install in installs_for(profile)]
            item.add_marker(pytest.mark.macrig(install=installs))


def _lack(rung: str | None, profile: Profile) -> str | None:
    if rung in _FROM_OUTSIDE:
        why = profile.why_no_desktop
        return why and f"the profile {profile.name} {why}"
    wire = profile.settings.wire
    if rung == "crashes" and profile.settings.is_mac_os:
        return None
    if wire is None and rung != "preflight":
        return f"the profile {profile.name} is for a guest without NOW"
    if wire and not wire.toolchain and rung not in _WITHOUT_TOOLCHAIN:
        return f"the profile {profile.name} is for a guest without MPW (wire.toolchain = false)"
    return None
