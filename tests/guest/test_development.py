"""The development verbs, on projects whose builds need no compiler."""

import pytest
from macrig.now.formats.receipts import Environment, OpenReceipt
from support.bare_guest import refused
from support.guest_desk import forth_application
from support.guest_projects import PROJECT_ID, build, copied_project, project, stage, text
from support.native_guest import ask


def start(host, candidate):
    return host.command("development-build", action="start", candidateID=candidate)


def make_active(host, tree):
    for path, file in tree.items():
        host.put(f"Projects:Tide:{path}", file)


@pytest.fixture
def builder(host):
    host.show_projects()
    return host


@pytest.mark.parametrize(
    ("fault", "chosen", "missing"),
    [(None, True, ()), ("no-projects", False, ()), ("no-toolchain", True, ("Compiler",))],
)
def test_the_environment_names_what_is_missing(native, fault, chosen, missing):
    with native(fault=fault) as guest:
        found = Environment.from_rows(guest.connect().command("development").items())
    assert (found.projects_chosen, found.missing, found.pin is None) == (chosen, missing, bool(missing))


@pytest.mark.parametrize(
    ("code", "actions"),
    [
        ("build-plan-empty", []),
        ("candidate-not-found", ["shell|A|Build/A"]),
    ],
)
def test_starts_that_are_refused(host, code, actions):
    candidate = stage(host, project(host, {"A": text("a")}, actions))
    with refused(code):
        start(host, candidate)


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ("copy|B|{product}", "no such file"),
        ("copy|A|Build/Deep/A", "folder does not exist"),
        ("link|A|{product}", "not made by the Forth toolchain"),
        ("rez|A|{product}", "no resource compiler"),
        ("copy|A|Build/Other", ""),
    ],
)
def test_builds_that_fail(builder, action, cause):
    rows = build(builder, stage(builder, project(builder, {"A": text("a")}, [action])))
    assert (rows["State"], rows["Product"]) == ("failed", "unavailable")
    assert cause in rows["Transcript"]


def test_the_transcript_row_is_short_and_the_log_is_whole(builder):
    missing = "/".join(["folder"] * 36)
    candidate = stage(builder, project(builder, {"A": text("a")}, [f"copy|{missing}|Build/A"]))
    transcript = build(builder, candidate)["Transcript"]
    log = builder.get(f"Projects:.NOW Candidates:{candidate}:Build:NOW Build.log").data.decode()
    assert 200 < len(transcript) < 220
    assert log.startswith(transcript)
    assert log.endswith("no such file\r")


def test_only_the_exact_product_is_launched(builder):
    candidate = stage(builder, copied_project(builder))
    product = build(builder, candidate)["Product"]
    with refused("product-changed"):
        builder.command("development-test", productRef="product-0000000000000000")
    with refused("test-launch-failed"):
        builder.command("development-test", productRef=product)
    builder.put(f"Projects:.NOW Candidates:{candidate}:Build:Tide", text("made Earlier"), overwrite=True)
    with refused("product-changed"):
        builder.command("development-run", productRef=product)


def test_a_test_needs_a_plan(builder):
    product = build(builder, stage(builder, copied_project(builder, plan=[])))["Product"]
    with refused("test-plan-absent"):
        builder.command("development-test", productRef=product)


def test_opening_launches_codekitten_first_and_gives_a_receipt_second(host):
    with refused("project-not-found"):
        host.command("development-open", projectID=PROJECT_ID)
    make_active(host, copied_project(host))
    assert host.command("development-open", projectID=PROJECT_ID)["State"] == "launching"
    receipt = OpenReceipt.from_rows(host.command("development-open", projectID=PROJECT_ID).items())
    assert receipt == OpenReceipt(PROJECT_ID, "O9ID")


def test_opening_needs_codekitten(native, make_disk):
    with native(make_disk({"Applications:CodeKitten": None})) as guest:
        host = guest.connect()
        make_active(host, copied_project(host))
        with refused("codekitten-unavailable"):
            host.command("development-open", projectID=PROJECT_ID)


def test_the_pin_is_the_one_that_stored_projects_have(host):
    assert host.command("development")["Toolchain"] == "forth-ffff-00000012"


def test_toolserver_is_left_in_front_by_a_product_and_cannot_be_read(guest, host):
    host.show_projects()
    host.scene()
    tree = project(host, {"Ready": forth_application(ask("pause", first=100))}, ["copy|Ready|{product}"])
    host.command("development-run", productRef=build(host, stage(host, tree))["Product"])
    guest.sleep(1)
    front = next(app for app in host.scene()["apps"] if app["front"])
    assert (front["name"], front["error"]) == ("ToolServer", "ax_oracle_not_found")
