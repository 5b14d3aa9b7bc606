"""What a test that cut the power proves at the release gate, on staged runs."""

import pytest
from macrig.evidence.lives import Life
from support.runs import Staged, make_run

CUT = Staged("a", "cut")


@pytest.mark.parametrize("goal", ['rungs = ["a"]', "all_tests = true"])
@pytest.mark.parametrize(
    ("others", "is_proved"),
    [
        ([], False),
        ([Staged("b", "cut")], False),
        ([Staged("b", image="another")], False),
        ([Staged("b")], True),
    ],
)
def test_a_test_that_ends_with_a_cut_needs_another_that_shuts_down(macrig, tmp_path, goal, others, is_proved):
    make_run(tmp_path / "run", CUT, *others, ladder=False)
    (tmp_path / "c.toml").write_text(f'format = 1\nlevel = "emulator"\n[[goal]]\nname = "g"\n{goal}')
    said = macrig("gate", "run", "--contract", "c.toml", "--json")
    finding = said.json["requirements"][0]["evidence"][0]
    assert (finding["state"], finding["proved"], said.status) == ("cut", is_proved, int(not is_proved))
    assert "ended with a power cut" in finding["detail"]


def test_a_cut_passes_the_disk_check_only_if_the_test_asked_for_it():
    gate = {"event": "gate", "cleanup": "cut", "passed": True}
    assert (Life([gate]).passed_gate, Life([{"event": "power-cut"}, gate]).passed_gate) == (False, True)
