"""The report, opened from disk in a real browser."""

import contextlib
import io
import json
import re
import shlex
import shutil
import threading
import time
from pathlib import Path
from unittest import mock

import pytest
from macrig.evidence.run_folder import RunFolder, stored_plan
from macrig.machine.matching import Pattern
from PIL import Image
from playwright.sync_api import expect
from support.runs import Staged, make_run, step, step_end

PROMISES = Path(__file__).parents[2] / "promises"
MARKUP = "</script><!--<script><img src=x onerror=alert(1)> & \x1b[31m\x00\u202e\ud800 é"
AS_TEXT = "</script><!--<script><img src=x onerror=alert(1)> & \\x1b[31m\\x00\\u202e\\ud800 é"


def unfold_all(page):
    """Opens every fold, and those inside it."""
    page.evaluate("""async () => {
        for (let fold; (fold = document.querySelector("details:not(:has(> .contents))")); ) {
            fold.open = true;
            await new Promise((made) => new MutationObserver(made).observe(fold, {childList: true}));
        }
    }""")
    expect(page.get_by_text("cannot be read")).to_have_count(0)


def expect_loaded(pictures, count):
    expect(pictures).to_have_count(count)
    for picture in pictures.all():
        expect(picture).to_have_js_property("naturalWidth", 64)


def call(tool, correlation, **more):
    return "mcp", {"tool": tool, "arguments": {}, "correlation": correlation, "seconds": 0} | more


def wire(sender, kind, number, **more):
    return "wire", {"sender": sender, "message": {"type": kind, "id": number} | more}


def test_the_top_says_what_broke_wherever_the_run_lies(show, tmp_path):
    run = make_run(
        tmp_path / "run", Staged("a"), Staged("it's", "failed", picture=True), Staged("c", "no-boot")
    )
    moved = run.rename(tmp_path / "last night #1, é%20")
    page = show(moved / "index.html")
    expect(page.locator("h1")).to_have_text("Failed 1 passed, 1 failed, 1 error")
    expect(page.locator("header")).to_contain_text("emulator evidence")
    expect(page.locator("header")).to_contain_text("Unsigned")
    first = page.locator(".first")
    expect(first).to_contain_text("Stage test, cause timeout")
    expect(first).to_contain_text("the dialog never appeared")
    expect_loaded(first.locator("img"), 1)
    assert shlex.split(first.locator(".command code").inner_text()) == [
        "macrig",
        "reproduce",
        str(moved),
        "it's",
    ]
    page.locator(".rung > summary", has_text="no-dial").click()
    expect(page.get_by_text("Hung:")).to_be_visible()


def test_a_few_differing_pixels_are_outlined_and_can_be_enlarged(show, tmp_path):
    screen = Image.new("RGB", (640, 480), "red")
    screen.save(tmp_path / "stored.png")
    for pixel in ((15, 20), (16, 21), (600, 400)):
        screen.putpixel(pixel, (0, 0, 0))
    files = {}
    for role, picture in Pattern(tmp_path / "stored.png", None, [], 0).compare(screen).pictures().items():
        picture.save(data := io.BytesIO(), "PNG")
        files[f"001-{role}.png"] = data.getvalue()
    roles = {name[4:-4]: name for name in files}
    failure = {"stage": "test", "category": "screen-mismatch", "message": "no match"}
    events = [("screen-mismatch", roles), ("failure", failure)]
    page = show(make_run(tmp_path / "run", Staged("a", "failed", events=events, files=files)) / "index.html")
    expect(page.locator(".first figcaption")).to_have_text(["Expected", "Actual", "Difference"])
    expect(page.locator(".first .mark")).to_have_count(6)

    page.get_by_role("img", name="Expected").click()
    shown = page.locator("dialog .frame:visible")
    expect(shown.locator("img")).to_have_js_property("width", 640 * 8)
    first, second = shown.locator(".mark").first, shown.locator(".mark").last
    expect(first).to_be_in_viewport()
    assert (first.bounding_box()["width"], first.bounding_box()["height"]) == pytest.approx((16, 16), abs=0.1)
    page.get_by_text("Next mark").click()
    expect(second).to_be_in_viewport()
    page.keyboard.press("ArrowRight")
    expect(shown.locator("img")).to_have_attribute("alt", "Actual")
    expect(second).to_be_in_viewport()


def test_a_long_test_opens_with_its_failed_step_in_sight(show, tmp_path):
    events = [*map(step, range(2000)), ("failed-at", {"number": 1500})]
    page = show(make_run(tmp_path / "run", Staged("a", "failed", events=events)) / "index.html")
    page.locator(".rung > summary").click()
    page.locator(".steps ol").scroll_into_view_if_needed()
    expect(page.locator(".step.failed")).to_be_in_viewport()


def test_an_expected_failure_gives_its_reason(show, tmp_path):
    failure = ("failure", {"stage": "test", "category": "test-failed", "message": "assert 0"})
    run = make_run(tmp_path / "run", Staged("a", "xfailed", events=[failure], message="the menu is late"))
    expect(show(run / "index.html").locator(".rung .name")).to_have_text("a the menu is late")
    assert "| the menu is late |" in (run / "summary.md").read_text()


def test_a_run_without_steps_gives_no_operation_a_time_that_it_does_not_know(show, tmp_path):
    run = make_run(tmp_path / "run", Staged(events=[("receipt", {"operation": "stage", "facts": {}})]))
    page = show(run / "index.html")
    page.locator(".rung > summary").click()
    expect(page.locator(".operation .time")).to_have_text(re.compile(r"^at \d"))


@pytest.mark.parametrize("command", [("gate", "--html"), ("report", "--out")])
def test_an_error_replaces_the_earlier_page(show, macrig, tmp_path, command):
    outputs = (command[1], "page.html", "--markdown", "page.md")
    macrig(command[0], make_run(tmp_path / "run"), *outputs)
    assert macrig(command[0], "<gone>", *outputs).status == 2
    page = show(tmp_path / "page.html")
    expect(page.locator("h1")).to_contain_text("could not be made")
    expect(page.locator("header")).to_contain_text(
        re.compile(r"Tried: 20\d\d-.*Runs: <gone>.*does not exist")
    )
    assert "could not be made" in (tmp_path / "page.md").read_text()


def test_guest_text_stays_text_and_fits_a_phone(show, tmp_path):
    long = MARKUP + "W" * 300
    build = {"operation": "build", "facts": {"job": MARKUP, "state": "failed", "transcript": long}}
    events = [("receipt", build), call(long, MARKUP), wire("guest", MARKUP, 1), ("keys", {"keys": long})]
    places = [{"file": long, "line": 1, "source": long}] * 2
    events.append(("step", {"number": 1, "action": long, "on": long, "arguments": long, "places": places}))
    files = {"serial.log": b"caf\x8e <b>\x07\r"}
    rung = Staged(
        long,
        "failed",
        image=MARKUP,
        message=long,
        facts={MARKUP: long},
        events=events,
        files=files,
        picture=True,
    )
    page = show(make_run(tmp_path / "run", rung) / "index.html", viewport={"width": 360, "height": 700})
    unfold_all(page)
    for place in (
        "header",
        ".first h2",
        ".first pre",
        ".call b >> nth=-1",
        ".wire summary >> nth=-1",
        ".step code",
        ".panel dd >> nth=0",
        ".part dt >> nth=-1",
    ):
        expect(page.locator(place)).to_contain_text(AS_TEXT)
    expect(page.locator(".part", has_text="Compiler output").locator("pre")).to_contain_text(AS_TEXT)
    expect(page.get_by_text("café <b>\\x07")).to_be_visible()
    expect(page.locator("img[src=x]")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_wire_is_joined_to_calls_by_correlation(show, tmp_path):
    # Both messages come after both calls, so time alone would join neither.
    events = [
        call("first", "c1"),
        call("second", "c2"),
        wire("host", "ask", 1, name="one"),
        wire("host", "ask", 2, name="two"),
    ]
    lines = (
        {"time": time.time(), "direction": "to-guest", "type": "ask", "id": n, "correlationID": f"c{n}"}
        for n in (1, 2)
    )
    files = {"host-traffic.jsonl": "\n".join(map(json.dumps, lines)).encode()}
    page = show(make_run(tmp_path / "run", Staged(events=events, files=files)) / "index.html")
    unfold_all(page)
    for tool, message in (("first", "ask one"), ("second", "ask two")):
        expect(page.locator(".call", has_text=tool).locator(".wire > summary")).to_contain_text(message)
    page.get_by_label("Correlation ID").select_option("c2")
    expect(page.locator(".call b")).to_have_text(["second"])


def test_a_message_just_before_the_next_call_stays_with_its_own(show, tmp_path):
    events = [wire("host", "ask", 1), call("first", "c1"), call("second", "c1", seconds=1)]
    line = {"time": time.time(), "direction": "to-guest", "type": "ask", "id": 1, "correlationID": "c1"}
    files = {"host-traffic.jsonl": json.dumps(line).encode()}
    page = show(make_run(tmp_path / "run", Staged(events=events, files=files)) / "index.html")
    unfold_all(page)
    expect(page.locator(".call:has(.wire) b")).to_have_text(["first"])


def test_a_step_shows_only_its_own_receipts_and_calls_however_close_the_next_is(show, tmp_path):
    def receipt(operation):
        return "receipt", {"operation": operation, "facts": {}}

    def from_another_thread(log):
        (thread := threading.Thread(target=lambda: log.record("receipt", **receipt("run")[1]))).start()
        thread.join()

    events = [step(1, "project.stage()"), call("staging", None), receipt("stage"), step_end(1)]
    events += [receipt("between"), step(2, "project.build()"), from_another_thread, call("building", None)]
    with mock.patch("macrig.evidence.events.time.monotonic", return_value=1.0):
        run = make_run(tmp_path / "run", Staged(events=events))
    page = show(run / "index.html")
    page.locator(".rung > summary").click()
    expect(page.locator(".panel .call b")).to_have_text(["building"])
    expect(page.locator(".panel")).not_to_contain_text("Receipt")
    page.locator(".step").first.click()
    expect(page.locator(".panel .call b")).to_have_text(["staging"])
    expect(page.locator(".panel").get_by_text("Receipt of")).to_have_text(["Receipt of stage"])


@pytest.mark.parametrize("release", ["v1", "v2"])
def test_the_runs_of_earlier_releases_open_whole(show, macrig, tmp_path, release):
    runs = shutil.copytree(PROMISES / release / "project/runs", tmp_path / "runs")
    macrig("report", runs / "signed", "--out", "new.html")
    page = show(tmp_path / "new.html")
    unfold_all(page)
    stored = json.loads((runs / "signed/run.json").read_text())["rungs"]
    expect(page.locator(".rung .timeline")).to_have_count(len(stored))
    if release == "v2":
        page.locator(".step", has_text=".launch(").first.click()
        expect(page.locator(".panel").get_by_text("Receipt of")).to_have_text(["Receipt of launch"])


def test_heavy_traffic_is_cut_and_says_so(show, tmp_path):
    events = [call("noise", None, result="x" * 2000)] * 700
    page = show(make_run(tmp_path / "run", Staged(events=events)) / "index.html")
    page.locator(".rung > summary").click()
    page.get_by_text("Traffic").click()
    expect(page.get_by_text("only in events.jsonl")).to_be_visible()
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".call")).to_have_count(400)


def test_the_keyboard_is_enough(show, tmp_path):
    frames = [("screenshot", {"name": "ready", "file": "001-screen.png"})]
    page = show(make_run(tmp_path / "run", Staged(events=frames, picture=True)) / "index.html")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".pictures figcaption")).to_contain_text("2 of 2")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".pictures figcaption")).to_contain_text("1 of 2: Ready")


CONTRAST = """() => {
    const paint = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
    const light = (colours) => {
        for (paint.fillStyle of colours) paint.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data].map((v) => ((v / 255 + 0.055) / 1.055) ** 2.4);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const behind = (e) => (e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : []);
    const worded = [...document.querySelectorAll("main *")].filter((e) => e.firstChild?.nodeType === Node.TEXT_NODE);
    const ratios = worded.map((e) => light([getComputedStyle(e).color]) / light(behind(e)));
    return [Math.min(...ratios.map((r) => Math.max(r, 1 / r))), light(behind(document.body)) < 0.2];
}"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_is_readable(show, tmp_path, scheme):
    rungs = Staged("a"), Staged("b", "dirty"), Staged("c", "unsupported"), Staged("d", "no-boot")
    page = show(make_run(tmp_path / "run", *rungs) / "index.html", color_scheme=scheme)
    unfold_all(page)
    least, dark = page.evaluate(CONTRAST)
    assert least >= 4.5 and dark == (scheme == "dark")


def test_a_killed_run_opens_as_incomplete(show, macrig, tmp_path):
    run = make_run(
        tmp_path / "run", Staged("a"), Staged("b", "killed"), Staged("c", "never-ran"), finish=False
    )
    expect(show(run / "index.html").locator("h1")).to_contain_text("Incomplete")
    macrig("report", run)
    page = show(tmp_path / "macrig-report.html")
    expect(page.locator("h1")).to_have_text("Incomplete 2 incomplete, 1 passed")
    unfold_all(page)
    expect(page.get_by_text("test never ended")).to_be_visible()


@pytest.mark.long
def test_a_thousand_rungs_cost_only_their_rows(show, tmp_path):
    run = make_run(
        tmp_path / "run", *(Staged(f"rung-{n}", "failed" if n == 777 else "passed") for n in range(1000))
    )
    page = show(run / "index.html")
    expect(page.locator(".rung")).to_have_count(1000)
    expect(page.locator(".rung").first).to_contain_text("rung-777")
    assert page.evaluate("document.querySelectorAll('main *').length") < 12_000
    page.get_by_label("Filter the tests").fill("rung-999")
    page.locator(".rung:not([hidden]) > summary").click()
    expect(page.get_by_text("Timeline")).to_be_visible()


def test_a_long_unfinished_run_keeps_the_details_of_its_failures_and_its_latest_rungs(show, tmp_path):
    rungs = (Staged(f"rung-{n:02}", "failed" if n == 0 else "passed") for n in range(60))
    run = make_run(tmp_path / "run", *rungs, finish=False)
    with contextlib.closing(RunFolder(run, stored_plan(run))) as folder:
        folder.refresh()
    for name, words in (
        ("rung-00", "Timeline"),
        ("rung-01", "leaves this test out"),
        ("rung-59", "Timeline"),
    ):
        row = show(run / "index.html").locator(".rung", has_text=name)
        row.locator("summary").first.click()
        expect(row.get_by_text(words)).to_be_visible()


def test_without_scripts_the_verdict_still_shows(show, tmp_path):
    run = make_run(tmp_path / "run", Staged(ending="failed", message=MARKUP))
    text = show(run / "index.html", java_script_enabled=False).inner_text("body")
    assert text.startswith("Failed: 1 failed") and AS_TEXT in text


def test_a_launch_is_not_shown_with_only_its_menu_bar(show, tmp_path):
    events = [step(1, action="VM.launch"), step_end(1, screen="bare.png"), step(2, screen="bare.png")]
    events.append(("seen", {"number": 1, "part": {"kind": "menu", "title": "File", "inside": []}}))
    events.append(("step-saw", {"number": 2, "screen": "bar.png", "acted": True, "parts": [1]}))
    events.append(("step-target", {"number": 2, "screen": "001-screen.png", "point": [1, 1]}))
    run = make_run(tmp_path / "run", Staged("a", events=events, picture=True))
    expect_loaded(show(run / "index.html", place="rung=a&step=1").locator(".shots img[alt^=After]"), 1)


@pytest.mark.parametrize(("wait", "shown"), [(0.02, "drawn.png"), (3, "returned.png")])
def test_an_act_is_shown_once_it_is_drawn_but_not_with_what_came_much_later(show, tmp_path, wait, shown):
    def saw(number, screen, acted):
        return "step-saw", {"number": number, "screen": screen, "acted": acted, "parts": []}

    with mock.patch("macrig.evidence.events.time.monotonic", return_value=1.0) as clock:
        events = [step(1), saw(1, "before.png", True), step_end(1, screen="returned.png")]
        events += [step(2, screen="returned.png"), lambda _: setattr(clock, "return_value", 1 + wait)]
        events += [saw(2, "drawn.png", False), step_end(2, screen="drawn.png")]
        Image.new("RGB", (8, 8)).save(data := io.BytesIO(), "PNG")
        files = {f"{name}.png": data.getvalue() for name in ("before", "returned", "drawn")}
        run = make_run(tmp_path / "run", Staged("a", events=events, files=files))
    for number, caption in ((1, "After"), (2, "Before")):
        page = show(run / "index.html", place=f"rung=a&step={number}")
        assert page.locator(".shots").get_by_role("img", name=caption).get_attribute("src").endswith(shown)
