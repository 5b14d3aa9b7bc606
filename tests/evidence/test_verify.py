import base64
import hashlib
import json
import os
import shutil
import subprocess

import pytest
import rfc8785
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from macrig.base.errors import InputError
from macrig.evidence.signing import load_private_key
from macrig.evidence.verify import validator, verify
from support.runs import Staged, edit_json, make_key, make_run, reseal

SIGNATURE = "signature.dsse.json"


@pytest.fixture
def run(tmp_path):
    return make_run(
        tmp_path / "run, é", Staged("a", files={"serial.log": b"up"}), Staged("b", "failed", picture=True)
    )


@pytest.fixture
def key(tmp_path):
    return make_key(tmp_path / "key.pem")


def problems(macrig, run, *more):
    said = macrig("verify", run, "--json", *more)
    assert (said.status, said.json["verdict"]) == (1, "unverifiable")
    return {(each["file"], each["problem"]) for each in said.json["problems"]}


def test_a_copied_run_verifies_and_is_plainly_unsigned(macrig, run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy")
    (copy / ".DS_Store").write_bytes(b"the Finder was here")
    said = macrig("verify", copy / "index.html")
    assert said.status == 0
    assert "unsigned" in said.out and "1 passed, 1 failed" in said.out
    assert hashlib.sha256((run / "manifest.json").read_bytes()).hexdigest() in said.out


def test_every_file_is_covered(macrig, run):
    files = [path for path in run.rglob("*") if path.is_file()]
    assert {"index.html", "junit.xml", "summary.md", "receipt.json", "001-screen.png"} < {
        f.name for f in files
    }
    for file in files:
        name, data = file.relative_to(run).as_posix(), file.read_bytes()
        file.write_bytes(data + b" ")
        assert (name, "was changed") in problems(macrig, run)
        file.unlink()
        assert (name, "was removed") in problems(macrig, run)
        file.write_bytes(data)


def test_added_files_are_named(macrig, run):
    (run / "a/deep").mkdir()
    (run / "a/deep/.hidden").touch()
    (run / "a/manifest.json").touch()
    (run / "link").symlink_to(run)
    os.mkfifo(run / "pipe")
    assert problems(macrig, run) == {
        (n, "was added") for n in ("a/deep/.hidden", "a/manifest.json", "link", "pipe")
    }


def test_a_verdict_must_follow_from_the_events(macrig, run):
    edit_json(run / "run.json", lambda stored: stored["rungs"][1].update(outcome="passed"))
    reseal(run)
    assert problems(macrig, run) == {
        ("run.json", "gives the outcome of b as passed, but the events say failed")
    }


def test_a_failed_rung_cannot_be_dropped_from_the_list(macrig, run):
    edit_json(run / "run.json", lambda stored: stored["rungs"].pop())
    reseal(run)
    assert problems(macrig, run) == {("run.json", "lists other tests than were planned")}


def test_a_receipt_must_follow_from_the_events(macrig, run):
    receipt = run / "b/receipt.json"
    receipt.write_bytes(receipt.read_bytes().replace(b'"emulator"', b'"metal"'))
    reseal(run)
    assert problems(macrig, run) == {("b/receipt.json", "does not follow from the test's events")}


def test_another_rungs_events_prove_nothing(macrig, tmp_path):
    run = make_run(tmp_path / "run", Staged("a"), Staged("b", "never-ran"), finish=False)
    shutil.copytree(run / "a", run / "b")
    assert macrig("verify", run, "--json").json["rungs"][1] == {
        "name": "b",
        "outcome": "incomplete",
        "cleanup": "unknown",
    }


def test_a_run_that_was_killed_after_its_last_rung_is_incomplete(tmp_path):
    found = verify(make_run(tmp_path / "run", finish=False))
    assert ([rung.outcome for rung in found.run.rungs], found.verdict) == (["passed"], "incomplete")


def test_a_failure_is_still_named_when_the_run_is_killed_before_its_rung_ends(macrig, tmp_path):
    run = make_run(tmp_path / "run", Staged(ending="failed-then-killed"), finish=False)
    assert "First failure: simple, at stage test (timeout)" in macrig("report", run).out


def test_a_killed_run_is_incomplete(macrig, tmp_path):
    run = make_run(
        tmp_path / "run", Staged("a"), Staged("b", "killed"), Staged("c", "never-ran"), finish=False
    )
    with (run / "b/events.jsonl").open("ab") as events:
        events.write(b'{"t": 1, "eve')
    said = macrig("verify", run, "--json")
    assert (said.status, said.json["verdict"]) == (3, "incomplete")
    assert [rung["outcome"] for rung in said.json["rungs"]] == ["passed", "incomplete", "incomplete"]


@pytest.mark.parametrize(
    "change",
    [
        lambda stored: stored["plan"]["rungs"][0].update(folder="../elsewhere"),
        lambda stored: stored.update(started="2026-13-45T00:00:00Z"),
        lambda stored: stored["plan"].update(options=[]),
        lambda stored: stored.clear(),
    ],
)
def test_a_damaged_run_json_is_named(macrig, run, change):
    edit_json(run / "run.json", change)
    assert any(file == "run.json" and "cannot be read" in problem for file, problem in problems(macrig, run))
    said = macrig("gate", run)
    assert said.status == 2 and "run.json cannot be read" in said.err


def test_what_is_no_run_is_wrong_usage(macrig, run, tmp_path):
    (tmp_path / "empty").mkdir()
    edit_json(run / "run.json", lambda stored: stored.update(format=99))
    cases = {
        "absent": "does not exist",
        "empty": "not a run folder",
        run / "junit.xml": "is a file",
        run: "Upgrade",
    }
    for path, words in cases.items():
        said = macrig("verify", path)
        assert said.status == 2 and words in said.err


def test_openssl_accepts_the_signature(macrig, tmp_path, key):
    run = make_run(tmp_path / "run", sign_key=key[0])
    assert macrig("verify", run, "--signer", key[1]).status == 0
    envelope = json.loads((run / SIGNATURE).read_bytes())
    payload = base64.b64decode(envelope["payload"])
    statement = json.loads(payload)
    validator("statement").validate(statement)
    assert payload == rfc8785.dumps(statement)
    assert (
        statement["subject"][0]["digest"]["sha256"]
        == hashlib.sha256((run / "manifest.json").read_bytes()).hexdigest()
    )

    (tmp_path / "signed").write_bytes(
        f"DSSEv1 28 application/vnd.in-toto+json {len(payload)} ".encode() + payload
    )
    (tmp_path / "sig").write_bytes(base64.b64decode(envelope["signatures"][0]["sig"]))
    check = [
        "openssl",
        "pkeyutl",
        "-verify",
        "-pubin",
        "-inkey",
        key[1],
        "-rawin",
        "-in",
        "signed",
        "-sigfile",
        "sig",
    ]
    subprocess.run(check, check=True)
    secret = (tmp_path / "key.pem").read_bytes().splitlines()[1]
    assert not any(secret in path.read_bytes() for path in run.rglob("*") if path.is_file())


def test_a_signed_run_cannot_be_sealed_again(macrig, tmp_path, key):
    run = make_run(tmp_path / "run", sign_key=key[0])
    (run / "extra").touch()
    reseal(run)
    assert problems(macrig, run) == {(SIGNATURE, "is not a valid signature of this run")}


def test_a_signature_must_be_the_keys_own(macrig, tmp_path, key):
    run = make_run(tmp_path / "run", sign_key=key[0])
    edit_json(
        run / SIGNATURE,
        lambda sealed: sealed["signatures"][0].update(sig=base64.b64encode(bytes(64)).decode()),
    )
    assert problems(macrig, run) == {(SIGNATURE, "is not a valid signature of this run")}


def test_a_signature_is_missed_or_unexpected(macrig, tmp_path, key, run):
    signed = make_run(tmp_path / "signed", sign_key=key[0])
    (signed / SIGNATURE).rename(run / SIGNATURE)
    assert problems(macrig, signed) == {(SIGNATURE, "was removed")}
    assert problems(macrig, run) == {(SIGNATURE, "was added")}


def test_a_signer_can_be_required(macrig, tmp_path, key, run):
    stranger = make_run(tmp_path / "stranger", sign_key=make_key(tmp_path / "other.pem")[0])
    assert problems(macrig, stranger, "--signer", key[1]) == {(SIGNATURE, f"is not a signature by {key[1]}")}
    assert problems(macrig, run, "--signer", key[1]) == {(SIGNATURE, "proves no signer")}


def test_a_key_that_has_gone_leaves_the_run_sealed_and_unsigned(macrig, tmp_path):
    with pytest.raises(InputError, match="cannot read"):
        make_run(tmp_path / "run", sign_key=str(tmp_path / "gone.pem"))
    said = macrig("verify", "run", "--json")
    assert (said.status, said.json["signer"]) == (0, None)


def test_keys_that_cannot_sign_are_refused(tmp_path, key):
    def pem(private, encryption):
        path = tmp_path / type(encryption).__name__
        path.write_bytes(
            private.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)
        )
        return path

    cases = {
        pem(
            ec.generate_private_key(ec.SECP256R1()), serialization.NoEncryption()
        ): "not an Ed25519 private key",
        pem(ed25519.Ed25519PrivateKey.generate(), serialization.BestAvailableEncryption(b"x")): "passphrase",
        key[1]: "not an Ed25519 private key",
    }
    for path, words in cases.items():
        with pytest.raises(InputError, match=words):
            load_private_key(path)


def test_a_key_given_in_place_of_its_path_is_not_repeated(tmp_path, key):
    text = (tmp_path / "key.pem").read_text()
    for given in (text, text.splitlines()[1]):
        with pytest.raises(InputError) as error:
            load_private_key(given)
        assert "MC4C" not in str(error.value)
