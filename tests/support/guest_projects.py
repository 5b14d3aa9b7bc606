"""Projects for the reference guest, staged and built over a bare connection."""

import itertools
from pathlib import Path

from macrig import ClassicFile
from macrig.now.formats.digests import tree_digest

SAMPLES = Path(__file__).parents[2] / "fixtures/projects"
PROJECT_ID = "0123456789abcdef0123456789abcdef"
TEST_PLAN = [
    "test-action=launch",
    "test-assertion=process-identity",
    "test-timeout=10",
    "test-artifacts=never",
]
_numbers = itertools.count(1)


def text(content, creator="MPS "):
    return ClassicFile(content.encode("mac_roman"), b"", "TEXT", creator)


def project(host, sources, actions, plan=TEST_PLAN, pin=None):
    environment = host.command("development")
    lines = ["CKPROJECT 1", f"id={PROJECT_ID}", "name=Tide", "target=application", "configuration=debug"]
    lines += [f"toolchain={pin or environment['Toolchain'] + '@' + environment['Version']}"]
    lines += ["product=Build/Tide", "type=APPL", "creator=TIDE", *plan, *(f"file={path}" for path in sources)]
    lines += [f"build-action={action.format(product='Build/Tide')}" for action in actions]
    return {"Project.ckp": text("\n".join(lines) + "\n", "NOWD"), **sources}


def copied_project(host, **options):
    """Its build needs no compiler."""
    return project(host, {"Ready": text("made earlier")}, ["copy|Ready|{product}"], **options)


def sample(host, name, main=None):
    """`main` rewrites the text of Main.fth."""
    folder = SAMPLES / name / "forth"
    sources = {path.name: path.read_text() for path in folder.glob("*.fth")}
    sources["Main.fth"] = main(sources["Main.fth"]) if main else sources["Main.fth"]
    files = {path: text(source.replace("\n", "\r")) for path, source in sources.items()}
    return project(host, files, (folder / "actions").read_text().splitlines())


def stage(host, tree, seal=True):
    candidate = f"candidate-{next(_numbers):016x}"
    host.command("development-stage", action="prepare", candidateID=candidate, projectID=PROJECT_ID)
    for path, file in tree.items():
        host.put(path.replace("/", ":"), file, developmentCandidate=candidate)
    if seal:
        expected = {"expectedDigest": tree_digest(tree), "expectedFiles": len(tree)}
        host.command("development-stage", action="finalize", candidateID=candidate, **expected)
    return candidate


def status(host):
    return host.command("development-build", action="status")


def build(host, candidate):
    host.command("development-build", action="start", candidateID=candidate)
    return host.until(lambda: (rows := status(host))["State"] != "running" and rows)


def dialog_items(host):
    """Those of the front dialog, by kind, once there is one."""
    window = host.until(lambda: next((w for w in host.scene()["windows"] if w["kind"] == 2), None))
    return {item["semantic"]["kind"]: item for item in window["dialogItems"]}


def press_ok(host):
    host.command("ditemact", element=dialog_items(host)["pushButton"]["ref"], item=1)
