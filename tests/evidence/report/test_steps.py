"""The steps of real tests, in a real browser."""

import os
import re
import shlex
import shutil
import signal
from pathlib import Path

import pytest
from macrig.evidence.events import read_events
from playwright.sync_api import expect
from support.projects import UserProject

TESTS = """
    def new_note(app):
        app.window("Welcome").button("New Note").press()

    def launch(vm):
        vm.now.launch("Applications:Notes")

    @pytest.mark.macrig(prepare=launch)
    def test_notes(vm, now):
        point = vm.checkpoint()
        new_note(now.application("Notes"))
        time.sleep(0.5)
        now.files.names()
        vm.rewind(point)
        vm.restart()
        now.files.get("Absent")

    @pytest.fixture
    def untidy(vm):
        yield
        raise RuntimeError("cannot tidy")

    def test_teardown(untidy): pass

    @pytest.fixture
    def unready():
        raise RuntimeError("cannot set up")

    def test_setup_after_boot(vm, unready): pass
    def test_setup_before_boot(unready, vm): pass

    tries = []
    @pytest.mark.flaky(retries=1)
    def test_retried(vm):
        tries.append(vm.qmp.execute("query-status"))
        assert len(tries) == 2
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    user = UserProject(tmp_path_factory.mktemp("steps") / "é #1", Path(os.environ["MACRIG_CACHE"]))
    user.environment["PYTEST_ADDOPTS"] = "-p no:rerunfailures -p no:timeout"
    result = user.tests(TESTS).pytest()
    assert list(result.outcomes.values()) == ["failed", "failed", "error", "error", "passed"], result.text
    return result


def opened(show, run, name, **options):
    page = show(run.folder / "index.html", **options)
    page.locator(".rung > summary", has_text=name).click()
    return page


def test_the_rows_read_like_the_test_and_each_has_its_own_time(show, run):
    page = opened(show, run, "test_notes")
    expect(page.locator(".steps li:not(.gap)")).to_contain_text(
        [
            "Prepared",
            'vm.now.launch("Applications:Notes")',
            "The test",
            "point = vm.checkpoint()",
            "Checkpoint 1",
            "Now.application('Notes')",
            'new_note(now.application("Notes"))',
            'button("New Note").press()',
            "now.files.names()",
            "vm.rewind(point)",
            "Rewound to checkpoint 1",
            "vm.restart()",
            "The machine restarted",
            "GuestFiles.get('Absent')failed",
        ]
    )
    shown = page.locator(".step .time").all_inner_texts()[1:]
    seconds = [float(text.split()[0]) / (1000 if text.endswith("ms") else 1) for text in shown]
    assert seconds == pytest.approx(
        [end["seconds"] for end in run.events("step-end", "test_notes")], abs=0.051
    )
    expect(page.locator("li.gap + li", has_text="files.names")).to_have_count(1)


def test_a_failure_opens_at_its_step_and_the_arrow_keys_walk_back(show, run):
    page = opened(show, run, "test_notes")
    chosen = page.locator(".step[aria-current]")
    expect(chosen).to_contain_text("now.files.get")
    for _ in range(3):
        page.keyboard.press("ArrowUp")
    expect(chosen).to_contain_text("now.files.names()")
    expect(page.locator(".panel .call b")).to_have_text(["now_guest_files_list"])
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".panel figcaption").last).to_have_text("After")
    (target,) = run.events("step-target", "test_notes")
    mark = page.locator(".panel .mark")
    expect(mark).to_have_count(1)
    inner, outer = mark.bounding_box(), page.locator(".panel .frame:has(.mark)").bounding_box()
    assert (inner["x"] - outer["x"]) * 800 / outer["width"] == pytest.approx(target["box"][0], abs=2)


def test_each_place_has_an_address_and_a_title(show, run):
    page = opened(show, run, "test_notes")
    expect(page).to_have_title(re.compile("^test_notes failed · "))
    page.locator(".step", has_text="vm.now.launch").click()
    expect(page).to_have_title(re.compile(r"^Step 1: vm\.now\.launch.* · test_notes failed"))
    page.reload()
    expect(page.locator(".step[aria-current]")).to_contain_text("vm.now.launch")
    expect(page.locator(".panel img").last).to_have_js_property("naturalWidth", 800)
    page.evaluate("history.back()")
    expect(page.locator(".step[aria-current]")).to_contain_text("now.files.get")
    page.evaluate("history.back()")
    expect(page).to_have_title(re.compile("^Failed: "))
    expect(page.locator(".rung[open]")).to_have_count(0)
    page.locator(".first .at a").click()
    expect(page.locator(".step.failed")).to_be_in_viewport()


def test_on_a_phone_a_steps_screens_lie_under_the_list(show, run):
    page = opened(show, run, "test_notes", viewport={"width": 360, "height": 700})
    page.locator(".step", has_text="press()").click()
    expect(page.locator(".shots .mark")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_fixture_that_raises_in_its_teardown_is_called_that(show, run):
    page = opened(show, run, "test_teardown")
    rung = page.locator(".rung[open]")
    expect(rung).to_contain_text("A teardown error")
    expect(rung.locator(".span:has(.bar.bad) .label")).to_have_text("teardown failed")
    expect(rung.locator(".step.failed")).to_contain_text('raise RuntimeError("cannot tidy")')


@pytest.mark.parametrize("name", ["test_setup_after_boot", "test_setup_before_boot"])
def test_a_fixture_that_raises_in_its_setup_is_called_that(show, run, name):
    rung = opened(show, run, name).locator(".rung[open]")
    expect(rung).to_contain_text("A set-up error")
    expect(rung).to_contain_text("RuntimeError: cannot set up")
    expect(rung.locator(".span:has(.bar.bad) .label")).to_have_text("setup failed")


def test_an_earlier_try_has_its_own_steps(show, run):
    page = opened(show, run, "test_retried")
    page.get_by_text("Try 1").click()
    page.locator(".part .step.failed", has_text="assert len(tries) == 2").click()
    page.reload()
    expect(page.locator(".part .step.failed")).to_be_in_viewport()
    expect(page.locator(".part .panel img")).to_have_attribute("src", re.compile("/try-1/"))


@pytest.mark.long
def test_a_killed_run_shows_the_failure_before_it_and_its_command_works_elsewhere(show, user, tmp_path):
    user.tests("""
        @pytest.mark.macrig
        def test_red(): assert False
        @pytest.mark.macrig
        def test_killed(): os.kill(os.getpid(), signal.SIGKILL)
    """)
    assert user.pytest().status == -signal.SIGKILL
    page = show(user.out / "index.html")
    expect(page.locator("header")).to_contain_text("it was killed")
    expect(page.locator(".first h2")).to_contain_text("test_red")

    def pasted(command, folder):
        return user.finish(user.start(*shlex.split(command), "--out", "again", cwd=folder))

    pasted(page.locator(".command code").inner_text(), tmp_path).refused(1, "test_red failed")
    assert read_events(tmp_path / "again/test_red")
    moved = shutil.move(user.out, tmp_path / "moved")
    command = show(moved / "index.html").locator(".command code").inner_text()
    pasted(command, tmp_path).refused(2, "Run this in the project", str(user.path))
    (inside := user.path / "src").mkdir()
    pasted(command, inside).refused(1, "test_red failed")


def test_a_real_film_follows_prepared_steps_and_earlier_tries(run, show):
    page = show(run.folder / "index.html")
    page.locator(".first h2 a").click()
    film, steps = page.locator(".rung[open] .film"), page.locator(".rung[open] .step")
    steps.first.click()
    expect(film).to_contain_text("No film was kept of this part")
    steps.nth(2).click()
    expect(film.locator(".moment")).to_contain_text(
        f"during line {steps.nth(2).locator('.number').text_content()}"
    )
    expect(film.locator(".reel")).to_have_text("")

    page.goto(f"{(run.folder / 'index.html').as_uri()}#rung=test_retried&step=try-1.1")
    expect(page.locator(".rung[open] .part[open] .film canvas")).to_be_visible()
