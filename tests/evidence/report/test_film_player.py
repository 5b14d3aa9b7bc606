"""The film's player, in a real browser. What it shows is read from pictures of the page."""

import functools
import http.server
import io
import threading
from unittest import mock

import pytest
from macrig.evidence import film as film_module
from macrig.evidence.film import Film
from PIL import Image, ImageColor
from playwright.sync_api import expect
from support.films import shoot
from support.runs import Staged, make_run, step, step_end

LEFT, RIGHT = (0, 0, 40, 60), (40, 0, 40, 60)


def halves(left, right, size=(80, 60)):
    screen = Image.new("RGB", size, left)
    screen.paste(right, (size[0] // 2, 0, *size))
    return screen


def filmed(*script, then=lambda folder: None):
    """A test whose `script` has pairs of a time and an event, or a function of the film and the log."""

    def play(log):
        film = Film(lambda: log.seconds(), lambda: None)
        for seconds, what in script:
            log.seconds = lambda seconds=seconds: seconds
            what(film, log) if callable(what) else log.record(what[0], **what[1])
        film.save(log.folder)
        then(log.folder)

    return Staged(ending="failed", events=[play])


def frame(screen, *boxes):
    return lambda film, log: shoot(film, screen, *boxes)


def screenshot(file, screen):
    return lambda film, log: (
        screen.save(log.folder / file),
        log.record("screenshot", name="step", file=file),
    )


STORY = [
    (1.0, frame(halves("red", "red"))),
    (1.1, step(1, "first()")),
    (1.2, frame(halves("red", "lime"), RIGHT)),
    (1.3, step_end(1)),
    (1.4, frame(halves("blue", "lime"), LEFT)),
    (60.0, step(2, "restart()")),
    (60.1, lambda film, log: film.stop()),
    (60.2, frame(halves("yellow", "navy", (120, 90)))),
    (60.3, step_end(2)),
    (60.4, step(3, "last()")),
    (60.5, screenshot("001-crash.png", halves("white", "black"))),
    (60.6, frame(halves("teal", "navy", (120, 90)), (0, 0, 60, 90))),
    (60.7, step_end(3, error="crashed")),
    (60.7, ("failed-at", {"number": 3})),
    (
        60.7,
        ("failure", {"stage": "test", "category": "crashed", "message": "", "screenshot": "001-crash.png"}),
    ),
    (60.8, ("stage", {"stage": "shutdown"})),
    (60.9, frame(halves("teal", "gray", (120, 90)), (60, 0, 60, 90))),
]


class Player:
    def __init__(self, page):
        self.page, self.film = page, page.locator(".film")
        self.slider = page.get_by_label("Place in the film")
        self.step = page.locator(".step[aria-current] code")

    def at(self, words):
        expect(self.film.locator(".moment")).to_have_text(words)
        expect(self.film.locator(".reel")).to_have_attribute("aria-busy", "false")
        return self

    def shows(self, *colours):
        seen = Image.open(io.BytesIO(self.film.locator("canvas").screenshot())).convert("RGB")
        middles = [(seen.width * part // 8, seen.height // 2) for part in (3, 5)]
        assert [seen.getpixel(middle) for middle in middles] == list(map(ImageColor.getrgb, colours))

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        return self


@pytest.fixture
def player(show, tmp_path):
    def open_player(test, **options):
        page = show(make_run(tmp_path / "é #1", test) / "index.html", **options)
        page.locator(".rung > summary").click()
        return Player(page)

    return open_player


def test_the_film_opens_at_the_failure_and_keeps_in_step_both_ways(player):
    film = player(filmed(*STORY))
    film.at("60.50 s, during line 3").shows("white", "black")
    film.press("Previous").at("60.00 s, during line 2").shows("blue", "lime")

    film.slider.press("ArrowRight")
    expect(film.at("60.10 s, during line 2").film).to_contain_text("The machine is off")
    film.slider.press("ArrowRight")
    film.at("60.20 s, during line 2").shows("yellow", "navy")
    expect(film.film).not_to_contain_text("The machine is off")

    film.slider.fill("2")
    film.at("1.20 s, during line 1").shows("red", "lime")
    expect(film.step).to_have_text("first()")
    assert film.page.url.endswith("step=1")

    film.press("Play").at("60.90 s, shutdown").shows("teal", "gray")  # The still minute is cut short.
    expect(film.step).to_have_text("last()")
    expect(film.film.get_by_role("button", name="Play")).to_be_visible()


@pytest.mark.long
@pytest.mark.parametrize("how", ["Pause", "Next", "fold"])
def test_playing_stops(player, how):
    long_step = [(2 + number, frame(halves("red", "red"))) for number in range(100)]
    film = player(
        filmed(
            (1, step(1)),
            *long_step,
            (200, step_end(1)),
            (201, step(2)),
            (202, step_end(2)),
            (300, frame(halves("red", "red"))),
        )
    )
    film.press("Play").at("2.00 s, during line 1")
    film.page.locator(".rung > summary").click() if how == "fold" else film.press(how)
    expect(film.film.locator(".play")).to_have_text("Play", timeout=5000)


@pytest.mark.long
def test_a_screenshot_stands_in_only_while_the_film_may_be_behind(player):
    brief = screenshot("001-step.png", halves("white", "black"))
    film = player(filmed(STORY[0], (2, brief), (2.1, step(1)), (9, step_end(1))))
    film.at("2.10 s, during line 1").shows("white", "black")
    film.slider.press("End")
    film.at("9.00 s, after line 1").shows("red", "red")


@pytest.mark.long
def test_a_boot_that_failed_has_its_film_with_no_steps_and_says_what_is_left_out(player):
    frames = [
        (number, frame(halves(colour, colour))) for number, colour in enumerate(["red", "lime", "blue"], 1)
    ]
    with mock.patch.multiple(film_module, _SHEET_PATCHES=1, MAX_PATCHES=2):
        film = player(filmed(*frames, (4, lambda film, log: film.stop())))
    film.at("3.00 s, test").shows("blue", "blue")
    film.slider.press("Home")
    expect(film.film).to_contain_text("left out")


@pytest.mark.long
def test_the_player_fits_a_phone_and_keeps_its_place_when_the_screen_changes_size(player):
    film = player(filmed(*STORY), viewport={"width": 390, "height": 800})
    film.slider.focus()
    heights = set()
    for key in ("Home", "End"):
        film.slider.press(key)
        heights.add(film.film.locator(".reel").bounding_box()["height"])
    film.at("60.90 s, shutdown").shows("teal", "gray")
    assert len(heights) == 1 and film.page.evaluate("document.documentElement.scrollWidth") <= 390


@pytest.mark.long
@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda folder: (folder / "film/1.png").unlink(), "film/1.png is not beside this page"),
        (lambda folder: (folder / "film/index.json").write_text('{"sheets": ['), "The film cannot be read"),
        (lambda folder: (folder / "film/index.json").write_text('{"sheets": 3}'), "The film cannot be read"),
    ],
    ids=["sheet", "cut", "shape"],
)
def test_a_damaged_film_says_so_and_leaves_the_steps(player, damage, words):
    film = player(filmed(*STORY, then=damage)).press("Previous")
    expect(film.page.locator(".rung")).to_contain_text(words)
    expect(film.step).to_have_text("restart()")


@pytest.mark.long
def test_a_served_history_plays_the_film_of_a_run_in_another_folder(show, macrig, tmp_path):
    make_run(tmp_path / "nights/one", days_ago=1)
    make_run(tmp_path / "nights/two", filmed(*STORY))
    assert macrig("report", tmp_path / "nights", "--out", tmp_path / "history.html").status == 0
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            page = show(f"http://127.0.0.1:{server.server_port}/history.html#night=1&rung=simple&step=2")
            Player(page).at("60.00 s, during line 2").shows("blue", "lime")
        finally:
            server.shutdown()
