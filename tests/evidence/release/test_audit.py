"""Every way for a rung to be remaining. Each case differs in one thing from a case that is proved."""

import os
import shutil
import subprocess

import pytest
from macrig.evidence.release.contract import LADDER
from macrig.evidence.verify import validator
from support.runs import COMMIT, OTHER_COMMIT, Staged, make_key, make_run, shard

OTHER_DISK = {"disks": [{"name": "os91.qcow2", "sha256": ["f" * 64]}]}
NOW_APP = {"host": "command", "host_name": "now-app"}


def build(digit):
    return {"installed": [{"path": "HD:App", "sha256": digit * 64}]}


@pytest.fixture
def run(tmp_path):
    """Makes the next run, an hour after the one before."""

    def make(*rungs, **options):
        number = len(list(tmp_path.glob("runs/*")))
        return make_run(tmp_path / f"runs/{number}", *rungs, **{"days_ago": (10 - number) / 24} | options)

    return make


@pytest.fixture
def gate(macrig, tmp_path):
    """Gates all runs on the rung `simple`. Returns the finding's state, once the exit status is seen to agree."""

    def judge(*flags, top="", goal='ladder = ["simple"]', proved=False):
        (tmp_path / "c.toml").write_text(
            f'format = 1\nlevel = "emulator"\n{top}\n[[goal]]\nname = "g"\n{goal}'
        )
        said = macrig("gate", "runs", "--contract", "c.toml", "--json", *flags)
        validator("audit").validate(said.json)
        (finding,) = said.json["requirements"][0]["evidence"]
        proved |= finding["state"] == "passed"
        assert (said.status, said.json["verdict"]) == ((0, "proved") if proved else (1, "remaining"))
        assert finding["proved"] == proved == (finding["fix"] is None)
        return finding["state"]

    return judge


ONE_RUN = {
    "emulator": (Staged(), {}, "passed"),
    "metal": (Staged(level="metal"), {}, "passed"),
    "no-git": (Staged(), {"commit": None}, "passed"),
    "six-days": (Staged(), {"days_ago": 6.9}, "passed"),
    "failed": (Staged(ending="failed"), {}, "failed"),
    "dirty-volume": (Staged(ending="dirty"), {}, "failed"),
    "no-boot": (Staged(ending="no-boot"), {}, "failed"),
    "skipped": (Staged(ending="skipped"), {}, "skipped"),
    "unsupported": (Staged(ending="unsupported"), {}, "unsupported"),
    "xfailed": (Staged(ending="xfailed"), {}, "xfailed"),
    "xpassed": (Staged(ending="xpassed"), {}, "xpassed"),
    "missing": (Staged("forks"), {}, "missing"),
    "namesake": (Staged(), {"ladder": False}, "missing"),
    "never-ran": (Staged(ending="never-ran"), {}, "incomplete"),
    "unsealed": (Staged(), {"finish": False}, "incomplete"),
    "interrupted": (Staged(), {"interrupted": True}, "incomplete"),
    "old": (Staged(), {"days_ago": 7.1}, "too-old"),
    "future": (Staged(), {"days_ago": -1}, "too-old"),
    "held": (Staged(events=[("held", {})]), {}, "touched"),
    "screens-updated": (Staged(events=[("screen-updated", {"image": "a.png"})]), {}, "touched"),
    "reference": (Staged(level="reference"), {}, "low-level"),
    "once-reference": (Staged(level="reference", events=[("level", {"level": "metal"})]), {}, "low-level"),
    "no-level": (Staged(level=None), {}, "low-level"),
    "uncommitted": (Staged(), {"dirty": True}, "uncommitted"),
    "git-silent": (Staged(), {"dirty": None, "checkout": "unknown"}, "uncommitted"),
    "named-with-no-checkout": (Staged(), {"dirty": None, "checkout": "none"}, "uncommitted"),
    "fault": (Staged(), {"fault": "late-reply"}, "staged-fault"),
    "lone-shard": (Staged(), {"shard": shard(1, "simple", "zeta")}, "missing"),
}


@pytest.mark.parametrize("case", ONE_RUN)
def test_one_run(run, gate, case):
    rung, options, state = ONE_RUN[case]
    run(rung, **options)
    assert gate() == state


FAILED = Staged(ending="failed")
TWO_RUNS = {
    "flaky": (FAILED, {}, Staged(), "flaky"),
    "flaky-boot": (Staged(ending="no-boot"), {}, Staged(), "flaky"),
    "flaky-seed": (FAILED, {"seed": 8, "cold": True}, Staged(), "flaky"),
    "flaky-killed": (Staged(ending="failed-then-killed"), {"finish": False}, Staged(), "flaky"),
    "flaky-long-ago": (FAILED, {"days_ago": 30}, Staged(), "flaky"),
    "flaky-renamed": (
        Staged(ending="failed", facts={"disks": [{"name": "b", "sha256": ["a" * 64]}]}),
        {},
        Staged(),
        "flaky",
    ),
    "failed-since": (Staged(), {}, FAILED, "failed"),
    "failed-since-on-new-disk": (Staged(), {}, Staged(ending="failed", facts=OTHER_DISK), "failed"),
    "failed-on-other-image": (
        Staged(ending="failed", image="os922", facts=OTHER_DISK),
        {},
        Staged(),
        "failed",
    ),
    "failed-on-other-host": (Staged(ending="failed", facts=NOW_APP), {}, Staged(), "failed"),
    "fixed-by-commit": (FAILED, {"commit": OTHER_COMMIT}, Staged(), "passed"),
    "fixed-by-disk": (Staged(ending="failed", facts=OTHER_DISK), {}, Staged(), "passed"),
    "staged-failure": (FAILED, {"fault": "hang"}, Staged(), "passed"),
    "killed-before": (Staged(ending="killed"), {"finish": False}, Staged(), "flaky"),
    "never-ran-before": (Staged(ending="never-ran"), {}, Staged(), "passed"),
    "flaky-on-another-qemu": (
        Staged(ending="failed", facts={"qemu_sha256": "e" * 64}),
        {},
        Staged(),
        "flaky",
    ),
    "flaky-unknown-commit": (FAILED, {"commit": None, "checkout": "unknown"}, Staged(), "flaky"),
    "other-host-build": (Staged(), {}, Staged("forks", facts={"host_build": "e" * 64}), "other-build"),
    "build-unknown": (Staged("forks", facts={"installed": None}), {}, Staged(), "unclear"),
    "unsupported-since": (Staged(), {}, Staged(ending="unsupported", facts=NOW_APP), "passed"),
    "other-commit": (Staged(), {"commit": OTHER_COMMIT}, Staged("forks"), "other-commit"),
    "no-commit": (Staged(), {"commit": None}, Staged("forks"), "other-commit"),
    "same-build": (Staged(facts=build("1")), {}, Staged("forks", facts=build("1")), "passed"),
    "install-forgotten": (
        Staged(ending="failed", facts=build("1")),
        {},
        Staged(facts={"installed": []}),
        "other-build",
    ),
    "other-disks": (Staged(), {}, Staged("forks", facts=OTHER_DISK), "other-build"),
    "other-build": (Staged(facts=build("1")), {}, Staged("forks", facts=build("2")), "other-build"),
}


@pytest.mark.parametrize("case", TWO_RUNS)
def test_two_runs(run, gate, case):
    earlier, options, later, state = TWO_RUNS[case]
    run(earlier, **options)
    run(later)
    assert gate() == state


def test_a_contract_can_relax_what_it_names(run, gate):
    run(FAILED, days_ago=21, dirty=True, commit=OTHER_COMMIT, ladder=False)
    run(days_ago=20, dirty=True, commit=OTHER_COMMIT, ladder=False)
    run(Staged("forks"))
    relaxed = ["allow_flaky = true", "allow_dirty = true", "same_commit = false", "max_age_days = 30"]
    goal = 'rungs = ["simple"]'
    assert gate(top="\n".join(relaxed), goal=goal, proved=True) == "flaky"
    assert [gate(top="\n".join(set(relaxed) - {one}), goal=goal) for one in relaxed[:3]] == [
        "flaky",
        "uncommitted",
        "other-commit",
    ]
    assert gate(top="\n".join(relaxed[:3]), goal=goal) == "too-old"


def test_an_unclear_subject_is_printed_and_remains(run, macrig, tmp_path):
    run(Staged(facts=build("1")), Staged("forks", facts=build("2")))
    said = macrig("gate", "runs")
    assert said.status == 1
    assert (
        said.out.index("Build: HD:App (unclear)")
        < said.out.index("guard subject")
        < said.out.index("goal loops")
    )
    assert "had more than one build of HD:App" in said.out
    assert f"Image: os91 ({'a' * 12})" in said.out and f"Host: builtin ({'d' * 12})" in said.out


def test_a_run_with_no_commit_proves_none(run, gate):
    run(commit=None)
    assert gate("--commit", COMMIT) == "other-commit"


def test_a_requirement_can_do_without_the_build(run, gate):
    run(Staged(image="lab"))
    run(Staged("forks", facts=build("1")))
    assert [gate(goal=f'ladder = ["simple"]\n{key}') for key in ("", "needs_build = false")] == [
        "other-build",
        "passed",
    ]


def test_a_changed_run_spoils_even_a_good_one(run, gate):
    (run(FAILED) / "simple/events.jsonl").unlink()
    run()
    assert gate() == "unverifiable"


SIBLINGS = {
    "whole": ({}, {}, "passed"),
    "same-shard-twice": ({}, {"shard": shard(1, "simple", "zeta")}, "missing"),
    "other-rungs": ({}, {"shard": shard(2, "other", "zeta")}, "missing"),
    "other-commit": ({}, {"commit": OTHER_COMMIT}, "missing"),
    "other-night": ({}, {"days_ago": 1.5}, "missing"),
    "other-disk": (OTHER_DISK, {}, "missing"),
}


@pytest.mark.parametrize("case", SIBLINGS)
def test_shards(run, gate, case):
    facts, options, state = SIBLINGS[case]
    run(Staged("zeta", facts=facts), **{"shard": shard(2, "simple", "zeta")} | options)
    run(shard=shard(1, "simple", "zeta"))
    assert gate() == state


@pytest.mark.parametrize(
    ("facts", "wanted", "state"),
    [
        ({}, 'host = "builtin"', "passed"),
        (NOW_APP, 'host_name = "now-app"', "passed"),
        (NOW_APP, 'host = "builtin"', "other-host"),
        ({"host": None}, 'host = "builtin"', "other-host"),
        ({"host": "attached"}, 'host_name = "now-app"', "other-host"),
        ({"host_name": "now-app"}, 'host_name = "now-app"', "other-host"),
        ({}, 'level = "metal"', "low-level"),
    ],
)
def test_a_requirements_host_and_level(run, gate, facts, wanted, state):
    run(Staged(facts=facts))
    assert gate(goal=f'ladder = ["simple"]\n{wanted}') == state


def test_a_trusted_signer(run, gate, macrig, tmp_path):
    (ours, public), (theirs, their_public) = (
        make_key(tmp_path / "ours.pem"),
        make_key(tmp_path / "theirs.pem"),
    )
    top = f'signers = ["{public.read_text().splitlines()[1]}"]'
    run()
    assert gate(top=top) == gate("--signer", public) == "untrusted"
    run(sign_key=theirs)
    assert gate(top=top) == "untrusted"
    said = macrig("gate", "runs", "--contract", "c.toml", "--signer", their_public)
    assert said.status == 2 and "does not trust" in said.err
    run(sign_key=ours)
    assert (
        gate(top=top)
        == gate(top=f'signers = ["""{public.read_text()}"""]')
        == gate("--signer", public)
        == "passed"
    )


def test_the_commit_is_the_named_one_or_the_checkouts(run, gate, macrig, tmp_path, monkeypatch):
    run()
    assert [gate("--commit", c) for c in (COMMIT[:7], COMMIT[:2], OTHER_COMMIT)] == [
        "passed",
        *["other-commit"] * 2,
    ]
    assert macrig("gate", "runs", "--commit", "").status == 2

    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(
        ["git", "-c", "user.name=a", "-c", "user.email=a@b", "commit", "--allow-empty", "-qm."], check=True
    )
    assert gate() == "other-commit"
    run(commit=subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip())
    assert gate() == "passed"

    shutil.rmtree(tmp_path / ".git/objects")
    said = macrig("gate", "runs")
    assert said.status == 2 and "Name it with --commit" in said.err


def test_the_release_contract_needs_every_rung_on_mac_os(macrig, tmp_path):
    def ladder(name, **how):
        return make_run(tmp_path / name, *(Staged(rung, **how) for rung in LADDER))

    whole = macrig("gate", ladder("emulator"), "--json")
    assert whole.status == 0
    plain = macrig("gate", "emulator", "--contract", "plain", "--json")
    assert plain.status == 0
    required = whole.json["requirements"] + plain.json["requirements"]
    assert {e["source"] for r in required for e in r["evidence"]} == {f"rung {r}" for r in LADDER}
    assert macrig("gate", "emulator", "--with", "application").status == 0
    said = macrig("gate", ladder("reference", level="reference"))
    assert (
        said.status == 1 and "its evidence level is reference, and emulator or better is needed" in said.out
    )

    assert macrig("gate", "emulator", "--with", "metal").status == 1
    assert (
        macrig("gate", "emulator", make_run(tmp_path / "m", Staged(level="metal")), "--with", "metal").status
        == 0
    )
    said = macrig("gate", "emulator", "--with", "metall")
    assert said.status == 2 and "Did you mean metal?" in said.err
    assert macrig("gate", "emulator", "--contract", "now-app").status == 1


def test_one_remaining_rung_is_enough(macrig, tmp_path):
    run = make_run(tmp_path / "run", *(Staged(name) for name in LADDER if name != "repair"))
    said = macrig("gate", run, "--markdown", "-", "--html", "audit.html")
    assert said.status == 1
    for text in (said.out, said.err, (tmp_path / "audit.html").read_text()):
        assert "1 of 8 remaining" in text and "rung repair" in text and "Run it with macrig ladder." in text


def test_the_now_app_can_meet_its_own_contract(macrig, tmp_path):
    cannot = ("response-loss", "session-replacement", "stale-host", "stale-reference")
    rungs = (Staged(name, "unsupported" if name in cannot else "passed", facts=NOW_APP) for name in LADDER)
    run = make_run(tmp_path / "run", *rungs)
    assert (macrig("gate", run, "--contract", "now-app").status, macrig("gate", run).status) == (0, 1)
