"""`macrig.open_vm`."""

import json
import sys

import macrig
import pytest
from support.processes import survivors
from support.runs import make_key

CONTRACT = 'format = 1\nlevel = "reference"\n[[goal]]\nname = "it"\nrungs = ["note"]'


def test_a_plain_script_leaves_a_run_that_verifies_reports_and_gates(user):
    key, public = make_key(user.path / "key.pem")
    user.write(
        "script.py",
        f"""
        import sys, macrig
        with macrig.open_vm(out="run", name="note", sign_key={key!r}) as vm:
            vm.now.files.put("Note", "hi")
            assert vm.shut_down().read("Macintosh HD:Note").data == b"hi"
        assert "pytest" not in sys.modules
        """,
    )
    result = user.finish(user.start("script")).passed()
    assert (result.text, result.rung["nodeid"], result.rung["cleanup"]) == ("", "script.py::note", "clean")
    assert user.macrig("verify", "run", "--signer", public).status == 0
    assert json.loads(user.macrig("report", "run", "--json").out)["verdict"] == "passed"
    assert user.macrig("gate", "run", "--contract", user.write("ours.toml", CONTRACT)).status == 0
    user.macrig("reproduce", "run", "note").refused(2, "Run its script: MACRIG_SEED=", "python script.py")


def test_a_dirty_disk_raises_and_the_run_says_so(user):
    with (
        pytest.raises(macrig.GateError, match="was not unmounted"),
        user.open_vm(fault="dirty-shutdown", cold=True),
    ):
        pass
    assert (user.result.run["verdict"], user.result.cause) == ("failed", ("gate", "volume-dirty"))
    assert (user.result.rung["loop"], user.macrig("verify", user.out).status) == ("passed", 0)


def test_the_blocks_own_error_comes_first_and_the_guest_is_still_gated(user):
    with pytest.raises(ZeroDivisionError), user.open_vm():
        print(1 / 0)
    rung = user.result.rung
    assert (rung["outcome"], rung["cleanup"], user.result.cause) == (
        "failed",
        "clean",
        ("test", "test-failed"),
    )
    assert (user.out / "vm" / rung["failure"]["screenshot"]).exists()


@pytest.mark.parametrize(
    ("leave", "raised", "outcome"),
    [(KeyboardInterrupt, KeyboardInterrupt, "interrupted"), (SystemExit(0), macrig.InputError, "failed")],
    ids=["Ctrl-C", "exit"],
)
def test_a_block_that_is_left_early_does_not_pass(user, leave, raised, outcome):
    with pytest.raises(raised), user.open_vm("firmware") as vm:
        raise leave
    assert (user.result.rung["outcome"], bool(user.result.run["finished"])) == (outcome, True)
    assert survivors([vm.pid], 0) == set()


def test_two_machines_at_once(user):
    with macrig.open_vm(root=user.path) as one, macrig.open_vm(root=user.path) as two:
        one.now.files.put("Mine", "1")
        assert (bool(one.now.files.stat("Mine")), two.now.files.stat("Mine")) == (True, None)
        hosts = [one.now.host.pid, two.now.host.pid]
    runs = [json.loads(path.read_text()) for path in user.path.glob("reports/*/run.json")]
    assert [run["verdict"] for run in runs] == ["passed"] * 2
    assert survivors([one.pid, two.pid, *hosts], 0) == set()


def test_keywords_beat_variables_which_beat_the_projects_table(user, monkeypatch):
    user.write("pyproject.toml", '[tool.macrig]\nimage = "firmware"\nseed = 1\ncold = true\ncommit = "table"')
    monkeypatch.setenv("MACRIG_SEED", "2")
    monkeypatch.setenv("MACRIG_COMMIT", "variable")
    with user.open_vm(seed=3, cold=False):
        pass
    options = user.result.run["plan"]["options"]
    assert [options[key] for key in ("image", "seed", "cold", "commit")] == ["firmware", 3, False, "variable"]


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"image": "firmwear"}, "Did you mean firmware"),
        ({"seed": "x"}, "whole number"),
        ({"install": "App"}, "="),
    ],
)
def test_a_mistake_is_refused_before_there_is_a_run(user, keywords, words):
    with pytest.raises(macrig.InputError, match=words), user.open_vm(**keywords):
        sys.exit("it booted")
    assert not user.out.exists()
