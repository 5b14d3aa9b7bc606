"""Whether a crash can be seen on a disk, as `macrig image qualify` and the rung `crashes` find out."""

import json

import pytest
from support.habits import with_habits

LONG = pytest.mark.long


def qualify(user, image):
    result = user.macrig("image", "qualify", image, "--json")
    checks = {check["name"]: check for check in json.loads(result.out)["checks"]}
    assert "crashes are seen" in checks, result.out
    crashes = checks.pop("crashes are seen")
    assert [check for check in checks.values() if not check["ok"]] == []
    assert result.status == (0 if crashes["ok"] else 1)
    return crashes


def with_now(user, habits):
    return user.profile("odd", f'machine.prom_env.macrig-habits = "{habits}"')


@LONG
@pytest.mark.parametrize(
    ("habits", "seen"),
    [
        ("launcher-told", "macrig-crashes crashed with an error of type 3 (an illegal instruction)"),
        ("no-error-code,crash-notice", "macrig-crashes crashed"),
        ("no-error-code,german,alert-stops-now", "macrig-crashes crashed with an error of type 3"),
        ("bomb", "while macrig-crashes ran, Mac OS stopped at a bomb"),
    ],
)
def test_each_launcher_is_tried(user, habits, seen):
    check = qualify(user, with_now(user, habits))
    assert check["ok"] and all(f"launched by {by}: {seen}" in check["detail"] for by in ("the Finder", "NOW"))


@LONG
def test_an_image_on_which_a_crash_leaves_no_sign_fails(user):
    check = qualify(user, with_now(user, "launcher-told,no-error-code"))
    assert not check["ok"] and "a program that NOW launched crashed on purpose" in check["detail"]


@pytest.mark.long
def test_the_rung_fails_on_such_an_image_too(user):
    result = user.ladder("--rung=crashes", "--image", with_now(user, "launcher-told,no-error-code"))
    assert (result.status, result.cause) == (1, ("test", "unseen-crash"))
    assert "Build: none" in user.macrig("gate", user.out).out


@LONG
def test_an_alert_that_comes_too_late_names_the_setting_that_mends_it(user):
    check = qualify(user, with_habits(user, "no-error-code slow-alert"))
    assert not check["ok"] and "Set alert = 3 under [deadlines]" in check["detail"]
    assert qualify(user, with_habits(user, "no-error-code slow-alert", "deadlines.alert = 3"))["ok"]


@LONG
def test_a_disk_whose_memory_cannot_be_read_is_tried_by_keys(user):
    assert qualify(user, with_habits(user, "opaque-memory", "machine.read_desktop = false"))["ok"]
