"""The checks that a NOW host and its guest must pass before a test uses them."""

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout
from macrig.now.client.results import Report
from macrig.now.client.session import SCHEMAS, Session
from macrig.now.client.transport import Json
from macrig.now.formats.receipts import Environment
from macrig.now.wire.scene import MIRROR_IS_OFF

Problem = tuple[Category, str] | None
"""The category and message of a failed check, or None if the check passed."""


def qualify(session: Session) -> None:
    """Wait for the guest to reach the host. Raise `GuestError` if either of them is not set up for tests."""
    session.share_root = None
    health = _wait_for_guest(session)
    compatibility, guest = health["compatibility"], health["guest"]
    session.features = frozenset(compatibility.get("features", ()))
    facts = {
        "host": session.host.kind,
        "host_build": compatibility["hostBuild"],
        "host_protocol": compatibility["companionProtocol"],
        "host_catalog": compatibility["projectionCatalogDigest"],
        "guest_session": guest.get("reference", {}).get("sessionID"),
    }
    session.context.record("identity", facts=facts)
    _require(session, {"host": _host_problem(compatibility), "access": _access_problem(guest)})

    if session.features:  # The NOW app does not pass the guest's Mirror switch on.
        _require(session, {"mirror": _mirror_problem(session)})
    # Asked of every guest, since the rig knows by this request that the host drives this one.
    report = Report.of(session.query("now_development_environment"))
    if not session.context.has_toolchain:
        return
    environment = Environment.from_rows(report.rows)
    _require(
        session, {"projects": _projects_problem(environment), "toolchain": _toolchain_problem(environment)}
    )
    session.toolchain = environment.pin or ""
    session.context.record("identity", facts={"toolchain": session.toolchain})


def _wait_for_guest(session: Session) -> Json:
    for _ in session.tries(seconds := session.context.redial_seconds):
        health: Json = session.query("now_list_machines")["health"]
        if health["state"] == "connected":
            return health
    said = [health.get("failure"), *(issue["message"] for issue in health.get("issues", ()))]
    message = f"the host has no guest after {seconds:g} s: it is {health['state']}"
    raise GuestTimeout(
        ". ".join([message, *(str(words) for words in said if words)]), category=Category.NO_DIAL
    )


def _require(session: Session, checks: dict[str, Problem]) -> None:
    for name, problem in checks.items():
        session.context.record("check", name=name, ok=problem is None, problem=problem and problem[1])
    if problems := [problem for problem in checks.values() if problem]:
        raise GuestError("\n".join(message for _, message in problems), category=problems[0][0])


def _host_problem(compatibility: Json) -> Problem:
    if missing := [schema for schema in SCHEMAS if schema not in compatibility["schemaRevisions"]]:
        return Category.INCOMPATIBLE_HOST, (
            f"macrig needs the schemas {', '.join(missing)}, and the host (build {compatibility['hostBuild']}) has "
            f"{', '.join(compatibility['schemaRevisions']) or 'none'}. Update the older of the two."
        )
    return None


def _access_problem(guest: Json) -> Problem:
    if (access := guest.get("agentAccess", "full")) != "full":
        return Category.NO_ACCESS, f"the guest's agent access is {access}. Set it to Full in New Old World."
    return None


def _mirror_problem(session: Session) -> Problem:
    lifecycle = session.query("now_semantic_ui_lifecycle")["value"]["lifecycle"]
    return (Category.MIRROR_OFF, MIRROR_IS_OFF) if lifecycle.get("mirrorAllowed") is False else None


def _projects_problem(environment: Environment) -> Problem:
    if not environment.projects_chosen:
        return Category.NO_PROJECTS, (
            "the guest has no Projects folder. On New Old World's Projects page, press Choose Projects Folder."
        )
    return None


def _toolchain_problem(environment: Environment) -> Problem:
    if environment.pin:
        return None
    cause = f"its qualification is {environment.qualification}"
    if environment.missing:
        cause = f"{' and '.join(environment.missing)} not found"
    return Category.NO_TOOLCHAIN, (
        f"the guest's toolchain is not qualified: {cause}. "
        "Install it whole, and register its folder on New Old World's Projects page. "
        "For an image with no toolchain, set wire.toolchain = false."
    )
