"""The history of several runs, and the audit, in a real browser."""

import re

import pytest
from playwright.sync_api import expect
from support.runs import OTHER_COMMIT, Staged, make_run

PHONE = {"width": 390, "height": 800}
LONG = "test_a_note_is_saved_under_the_name_that_was_typed[with_accents]"
# The words that a line break has cut in two, but for those of a path.
CUT_WORDS = """() => {
    const [texts, cut] = [document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), []];
    for (let node; (node = texts.nextNode()); )
        for (const word of node.parentElement.closest(".command, .hint") ? [] : node.data.matchAll(/[A-Za-z]{2,20}/g)) {
            const range = new Range();
            range.setStart(node, word.index);
            range.setEnd(node, word.index + word[0].length);
            const lines = [...range.getClientRects()].filter((box) => box.width).map((box) => box.top);
            if (new Set(lines).size > 1) cut.push(word[0]);
        }
    return cut;
}"""


def test_history_leads_to_each_night(show, macrig, tmp_path):
    make_run(tmp_path / "runs/1", Staged("a"), Staged("b", "failed", picture=True), days_ago=2)
    make_run(tmp_path / "runs/2", Staged("a"), Staged("b"), days_ago=1)
    built = {"installed": [{"path": "My App", "sha256": "9b2e41c" + "0" * 57}]}
    make_run(tmp_path / "runs/3", Staged("a", "failed"), Staged("b", facts=built), commit=OTHER_COMMIT)
    macrig("report", "runs", "--out", "site/all.html")
    page = show(tmp_path / "site/all.html")
    expect(page.locator(".grid tbody th")).to_have_text(["a", "b flaky"])
    expect(page.locator(".grid .cell")).to_have_text(list("✓✓✕✕✓✓"))
    expect(page.locator(".spark span")).to_have_count(4)
    expect(page.locator(".turn tbody tr")).to_contain_text([OTHER_COMMIT])
    newest = page.locator(".grid thead a").last.locator(".digest")
    expect(newest).to_have_text([OTHER_COMMIT[:7], "9b2e41c"])
    page.locator(".cell").nth(3).click()
    expect(page).to_have_title(re.compile("^b failed · Failed on "))
    expect(page.locator(".brand")).to_contain_text("run 1 of 3")
    expect(page.locator(".rung[open] .pictures .screen img")).to_have_js_property("naturalWidth", 64)


@pytest.fixture
def history(macrig, tmp_path):
    """The page of three runs that began at the same time."""
    make_run(tmp_path / "runs/1", Staged(LONG, "failed"), Staged("turned"), Staged("left", "skipped"))
    make_run(tmp_path / "runs/2", Staged(LONG), Staged("turned"), Staged("left", "skipped"))
    last = Staged(LONG), Staged("turned", "killed"), Staged("new", "failed")
    make_run(tmp_path / "runs/3", *last, commit=OTHER_COMMIT, finish=False)
    macrig("report", "runs", "--out", "all.html", "--markdown", "all.md")
    return tmp_path / "all.html"


def test_the_history_explains_itself_and_links_to_both_sides_of_a_turn(show, history):
    assert "new has not passed in any of these runs" in history.with_suffix(".md").read_text()
    page = show(history)
    expect(page.locator(".grid thead a")).to_have_text(
        [re.compile(rf"^{number}\d\d-\d\d\d\d:\d\d:\d\d") for number in (1, 2, 3)]
    )
    expect(page.locator(".grid tbody th")).to_have_text(
        ["turned", "new new never passed", f"{LONG} flaky", "left"]
    )
    marks = set(page.locator(".cell").all_inner_texts())
    assert len(marks) == 3 and marks <= {line[0] for line in page.locator(".key li").all_inner_texts()}
    for words, number in (("Last green", 2), ("First red", 3)):
        page.goto(history.as_uri())
        page.get_by_role("link", name=words).click()
        expect(page.locator(".brand")).to_contain_text(f"run {number} of 3")
        expect(page.locator(".rung[open] .name b")).to_have_text("turned")


@pytest.mark.long
def test_on_a_phone_the_history_cuts_no_badge_and_no_word(show, history):
    page = show(history, viewport=PHONE)
    cell = page.locator(".grid tbody th", has_text="flaky")
    inner, outer = cell.locator(".badge").bounding_box(), cell.bounding_box()
    assert inner["x"] + inner["width"] <= outer["x"] + outer["width"] < PHONE["width"] * 0.7
    assert page.evaluate(CUT_WORDS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_the_audit_breaks_no_word_and_fills_in_its_commands(show, macrig, tmp_path):
    goal = '[[goal]]\nname = "{}"\nrungs = ["{}"]\n'
    contract = (
        'format = 1\nlevel = "emulator"\n'
        + goal.format("notes", LONG)
        + goal.format("slow", "x")
        + "opt_in = true"
    )
    (tmp_path / "contract.toml").write_text(contract)
    run = make_run(tmp_path / "run", Staged(LONG, "failed"))
    assert macrig("gate", run, "--contract", "contract.toml", "--html", "audit.html").status == 1
    page = show(tmp_path / "audit.html")
    expect(page.locator("header")).to_contain_text("Not asked for: slow (add --with slow)")
    name = page.locator(".findings b", has_text=LONG)
    assert name.bounding_box()["height"] < 30, "it has room to stand on one line"
    for width in (360, 375, 390):
        page.set_viewport_size(PHONE | {"width": width})
        assert page.evaluate(CUT_WORDS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
