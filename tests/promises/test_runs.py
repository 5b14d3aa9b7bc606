"""A run folder of format 1 or 2 is judged by that format's rules: no more kindly, and no less."""

import hashlib
import json
import re
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest
import rfc8785
from promises.kept import V1, V2, key_paths

RUNS = V1 / "project/runs"
SEALED = [
    *((V1, name) for name in ("signed", "failed", "shard-1", "shard-2")),
    *((V2, name) for name in ("signed", "failed", "passed")),
]
in_both_formats = pytest.mark.parametrize("release", [V1, V2], ids=["v1", "v2"])
CONTRACTS = [
    *sorted(V1.parent.glob("v?/project/shipped/contracts/*.toml")),
    V1 / "project/contracts/documented.toml",
]
DIRTY = "test_leaves_a_dirty_disk"


def read(path):
    return json.loads(Path(path).read_bytes())


def forge(run, name, data):
    """Change a file and make the manifest agree, as anyone can."""
    (run / name).write_bytes(data)
    manifest = read(run / "manifest.json")
    manifest["files"][name] = hashlib.sha256(data).hexdigest()
    (run / "manifest.json").write_bytes(rfc8785.dumps(manifest))


def blamed(ask, run, *flags):
    """The files that `verify` objects to."""
    result = ask("verify", run, "--json", *flags)
    files = {problem["file"] for problem in json.loads(result.out)["problems"]}
    assert result.status == (1 if files else 0), result.text
    return files


def forgeries(value):
    """`value` with one key changed, removed or added, for every key of its nested objects."""
    yield value | {"added": None}
    for key, item in value.items():
        yield {other: value[other] for other in value if other != key}
        for changed in forgeries(item) if isinstance(item, dict) else ["forged"]:
            yield value | {key: changed}


@pytest.mark.parametrize(("release", "name"), SEALED)
def test_every_receipt_is_worked_out_again_to_the_byte(ask, name):
    run = Path("runs", name)
    assert blamed(ask, run) == set()
    receipts = {f"{path.parent.name}/receipt.json" for path in run.glob("*/receipt.json")}
    for receipt in receipts:
        forge(run, receipt, (run / receipt).read_bytes() + b"\n")
    assert receipts
    assert blamed(ask, run) - {"signature.dsse.json"} == receipts


@pytest.mark.parametrize(("release", "run"), [(V1, "shard-1"), (V2, "passed")])
def test_no_key_of_a_receipt_can_be_forged(ask, run):
    run, name = Path("runs", run), "test_one/receipt.json"
    true = read(run / name)
    for forged in forgeries(true):
        forge(run, name, rfc8785.dumps(forged))
        assert blamed(ask, run) == {name}, forged
    forge(run, name, rfc8785.dumps(true))
    assert blamed(ask, run) == set()


def test_every_file_of_a_signed_run_is_sealed(ask):
    run = Path("runs/signed")
    for path in [path for path in run.rglob("*") if path.is_file() and path.name != "signature.dsse.json"]:
        data = path.read_bytes()
        path.write_bytes(data + b" ")
        assert path.relative_to(run).as_posix() in blamed(ask, run)
        path.write_bytes(data)
    (run / "simple/serial.log").rename(run / "simple/other.log")
    assert blamed(ask, run) == {"simple/serial.log", "simple/other.log"}


def test_a_signed_run_cannot_be_sealed_again_or_lose_its_signature(ask):
    run = Path("runs/signed")
    forge(run, "simple/serial.log", b"forged")
    assert blamed(ask, run, "--signer=signer.pub") == {"signature.dsse.json"}
    (run / "signature.dsse.json").unlink()
    assert blamed(ask, run) == {"signature.dsse.json"}

    audit = ask("gate", run, "--contract=contracts/simple.toml").refused(1)
    assert "[unverifiable]" in audit.out
    assert json.loads(ask("report", run, "--json").out)["verdict"] == "unverifiable"


@in_both_formats
@pytest.mark.parametrize(
    ("key", "claim"), [("outcome", "passed"), ("cleanup", "clean"), ("level", "emulator")]
)
def test_a_verdict_must_follow_from_the_events(ask, key, claim):
    run = Path("runs/failed")
    stored = read(run / "run.json")
    next(rung for rung in stored["rungs"] if rung["name"] == DIRTY)[key] = claim
    forge(run, "run.json", json.dumps(stored).encode())
    assert blamed(ask, run) == {"run.json"}


@in_both_formats
def test_events_cannot_be_rewritten_under_their_receipt(ask):
    run, name = Path("runs/failed"), f"{DIRTY}/events.jsonl"
    forge(run, name, (run / name).read_bytes().replace(b'"dirty"', b'"clean"'))
    assert f"{DIRTY}/receipt.json" in blamed(ask, run)


@pytest.mark.parametrize(("release", "version"), [(V1, 0), (V1, 2), (V2, 1), (V2, 3)])
def test_a_run_cannot_pass_for_one_of_another_format(ask, version):
    run = Path("runs/failed")
    forge(run, "run.json", json.dumps(read(run / "run.json") | {"format": version}).encode())
    result = ask("verify", run)
    assert result.status in (1, 2), result.text


@in_both_formats
@pytest.mark.parametrize("name", ["signed", "failed"])
def test_a_new_report_says_what_the_run_said(ask, name):
    def cases(path):
        found = ElementTree.parse(path).iter("testcase")
        kinds = ("failure", "error", "skipped")
        return {case.get("name"): [each.tag for each in case if each.tag in kinds] for case in found}

    run = Path("runs", name)
    assert ask("report", run, "--out=new.html", "--markdown=new.md", "--junit=new.xml").status == 0
    assert cases("new.xml") == cases(run / "junit.xml")
    page, summary = Path("new.html").read_text(), Path("new.md").read_text().replace("\\", "")
    for rung in read(run / "run.json")["rungs"]:
        assert rung["name"] in page
        assert rung["name"] in summary


@pytest.mark.parametrize("contract", CONTRACTS, ids=lambda path: path.name)
def test_the_contracts_that_were_shipped_are_audited(ask, contract):
    """Why a requirement remains is not compared, since these contracts count a run's age."""
    audit = json.loads(ask("gate", "runs/signed", "--contract", contract, "--json").refused(1).out)
    table = tomllib.loads(contract.read_text())
    asked = {each["name"] for each in table["goal"] + table.get("guard", []) if not each.get("opt_in")}
    assert asked <= {each["name"] for each in audit["requirements"]}


@pytest.mark.long
def test_failures_are_reproduced_as_they_were(old):
    def failures(run):
        failed = [rung for rung in run["rungs"] if rung["outcome"] in ("failed", "error")]
        return {
            r["name"]: (r["outcome"], r["cleanup"], r["failure"]["stage"], r["failure"]["category"])
            for r in failed
        }

    result = old.macrig("reproduce", "runs/failed", "--out", old.out).refused(1)
    then = read(RUNS / "failed/run.json")
    # That release blamed the test for an error in its fixture.
    corrected = {"test_has_an_error": ("error", "not-applicable", "setup", "setup-error")}
    assert failures(result.run) == failures(then) | corrected, result.text
    # It holds a number from vm.random.
    drawn = next(rung for rung in then["rungs"] if rung["name"] == "test_fails")["failure"]["message"]
    assert re.search(r"drew \d+ in a café", drawn)[0] in result.rungs["test_fails"]["failure"]["message"]


def test_a_shipped_rung_is_reproduced_and_its_evidence_has_every_old_key(old):
    # Each release has its own reference guest, so the base does differ.
    result = old.macrig("reproduce", "runs/signed", "preflight", "--other-base", "--out", old.out).passed()
    then = read(RUNS / "signed/run.json")
    then["rungs"] = then["rungs"][:1]
    assert key_paths(then) - key_paths(result.run) == set()
    receipts = [key_paths(read(run / "preflight/receipt.json")) for run in (RUNS / "signed", old.out)]
    assert receipts[0] - receipts[1] == set()
