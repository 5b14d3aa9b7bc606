"""The tests that 7e53b9e's docs gave run unchanged."""

import shutil

from promises.kept import V1


def test_those_of_the_readme_and_of_writing_tests(user):
    shutil.copytree(V1 / "examples/docs", user.path, dirs_exist_ok=True)
    # As those docs say. An image that 7e53b9e wrote is matched in test_profiles.py, on the guest that drew it.
    assert len(user.pytest("--macrig-update-screens").passed().rungs) == 6


def test_the_example_for_any_guest(user):
    shutil.copytree(V1 / "examples/any-guest", user.path, dirs_exist_ok=True)
    assert len(user.pytest().passed().rungs) == 2
