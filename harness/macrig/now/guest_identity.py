"""What a NOW guest says about itself in its hello, and whether it is the guest that the profile expects."""

from typing import Any

from macrig.base.categories import Category
from macrig.base.errors import GuestError
from macrig.base.recording import Record
from macrig.now.wire.messages import CONTRACT, Hello
from macrig.profiles.profile import Profile

REFERENCE_MARK = "macrig reference guest"


def guest_identity(hello: Hello) -> dict[str, Any]:
    if hello.contract != CONTRACT:
        raise GuestError(
            f"the NOW guest speaks contract revision {hello.contract} and macrig speaks {CONTRACT}. "
            "Install a matching New Old World.",
            category=Category.INCOMPATIBLE_GUEST,
        )
    return {
        "guest_name": hello.name,
        "guest_os": hello.os,
        "guest_model": hello.machine_model,
        "guest_version": hello.version,
        "guest_build": hello.build,
        "resident_build": hello.extension_build,
    }


def require_expected_build(identity: dict[str, Any], profile: Profile, record: Record) -> None:
    expect = profile.settings.expect
    pairs = {
        "build": (identity.get("guest_build"), expect.guest_build),
        "resident fingerprint": (identity.get("resident_build"), expect.resident_fingerprint),
    }
    problems = [
        f"the guest's {name} is {found or 'unknown'}, and {wanted} is expected"
        for name, (found, wanted) in pairs.items()
        if wanted and wanted.lower() != found
    ]
    record("check", name="build", ok=not problems, problem="; ".join(problems) or None)
    if problems:
        remedy = "Check that it was installed in place of the one that starts at boot."
        raise GuestError(f"{'; '.join(problems)}. {remedy}", category=Category.WRONG_BUILD)
