"""Looking at the whole desktop."""

import pytest
from macrig import ClassicFile, Crashed, expect
from macrig.now.client.inspection import check_for_crash, locator_lines


def test_each_listed_locator_pastes_into_a_test_and_finds_one_thing(now):
    app = now.launch("Applications:Notes")
    app.menu("File", "Fetch…")
    expect(app.window("Fetch")).to_be_visible()
    lines = [line for line in locator_lines(now._session) if line.startswith("now.application('Notes')")]
    assert lines[0] == "now.application('Notes').window('Fetch')"
    assert {f"{lines[0]}.field().nth(1)", f"{lines[0]}.button('Cancel')"} < set(lines)
    for line in lines:
        expect(eval(line, {"now": now})).to_be_visible()


def test_an_unnoticed_crash_is_raised_once_and_the_front_application_stays(now):
    now.files.put("Faulty", ClassicFile(b"\\ Faulty\n: main 5 throw ;", type="APPL"))
    faulty = now.launch("Faulty")
    assert not all(faulty.is_running for _ in now._session.tries(20))
    with pytest.raises(Crashed, match="Faulty crashed"):
        check_for_crash(now._session)
    expect(now.launch("Applications:Notes").window("Welcome")).to_be_visible()
    check_for_crash(now._session)
    assert [p["name"] for p in now.call("now_list_processes")["snapshot"]["processes"] if p["front"]] == [
        "Notes"
    ]
