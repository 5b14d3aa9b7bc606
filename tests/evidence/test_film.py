"""The film in memory and on disk."""

import contextlib
import errno
import random
import tracemalloc
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from macrig.evidence import film as module
from macrig.evidence.events import EventLog
from macrig.evidence.film import Film, stored_index
from PIL import Image
from support.films import frames_of, index_of, shoot

MIB = 2**20


class TickingFilm(Film):
    """Its clock counts the frames."""

    def __init__(self, failed_at=lambda: None):
        super().__init__(lambda: self.now, failed_at)
        self.now = 0

    def add(self, *frame):
        self.now += 1
        super().add(*frame)


def noise(seed, size=(64, 48)):
    return Image.frombytes("RGB", size, random.Random(seed).randbytes(size[0] * size[1] * 3))


@pytest.fixture
def small_limit(monkeypatch):
    """A sheet holds one screen of `noise`, and the film about ten."""
    monkeypatch.setattr(module, "_SHEET_PIXELS", 0)
    monkeypatch.setattr(module, "MAX_RAW_BYTES", 30_000)
    monkeypatch.setattr(module, "MAX_FILM_BYTES", MIB + 100_000)


boxes = st.tuples(st.integers(0, 20), st.integers(0, 15), st.integers(1, 20), st.integers(1, 15))
changes = st.tuples(
    st.sampled_from([(40, 30)] * 5 + [(50, 31)]), st.lists(boxes, min_size=1), st.integers(0, 2)
)


@settings(max_examples=40)
@given(st.lists(changes, min_size=1, max_size=25), st.sampled_from([0, 10_000, MIB]))
def test_every_frame_comes_back_exactly(tmp_path_factory, changes, raw_bytes):
    film, screen, shown = TickingFilm(), Image.new("RGB", (1, 1)), []
    with mock.patch.multiple(module, _SHEET_PIXELS=2000, _SHEET_PATCHES=9, MAX_RAW_BYTES=raw_bytes):
        for size, boxes, seed in changes:
            screen = screen.copy() if size == screen.size else noise(seed, size)
            for box in boxes:
                screen.paste(noise(seed, box[2:]), box[:2])
            shoot(film, screen, *boxes)
            shown.append(screen)
        film.save(folder := tmp_path_factory.mktemp("film"))
    assert list(frames_of(folder).values()) == shown


def test_a_blinking_caret_is_stored_once(tmp_path):
    film = TickingFilm()
    for number in range(200):
        shoot(film, noise(number % 2), (16, 0, 16, 12))
    film.save(tmp_path)
    assert Image.open(tmp_path / "film/1.png").size == (64, 48 + 12)


@pytest.mark.parametrize(("failed_at", "kept"), [(None, range(31, 41)), (12, range(8, 18))])
def test_a_long_film_keeps_the_failure_or_else_its_end(small_limit, tmp_path, failed_at, kept):
    with contextlib.closing(events := EventLog(tmp_path)):
        film = TickingFilm(lambda: events.failed_at)
        events.seconds = lambda: film.now
        for number in range(1, 41):
            shoot(film, noise(number))
            if number >= (failed_at or 99):
                events.record("failure")
    film.save(tmp_path)
    assert frames_of(tmp_path) == {number: noise(number) for number in kept}
    assert [gap["why"] for gap in index_of(tmp_path)["gaps"]] == ["left-out"] * 30


def test_a_film_of_countless_small_changes_has_an_index_that_the_page_can_hold(tmp_path):
    film, screen = Film(lambda: 123456.7891, lambda: None), bytes(2560 * 4 * 4)
    for _ in range(module.MAX_PATCHES // 2):
        film.add(screen, (2560, 4), [(2500, 3, 10, 1)] * 8)
    film.save(tmp_path)
    assert stored_index(tmp_path) == (tmp_path / "film/index.json").read_text()


@pytest.mark.long
def test_a_film_of_noise_stays_within_its_limits_in_memory_and_on_disk(tmp_path):
    film = TickingFilm()
    tracemalloc.start()
    for number in range(80):
        shoot(film, noise(number, (800, 600)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    film.save(tmp_path)
    assert peak < 64 * MIB
    assert 8 * MIB < sum(path.stat().st_size for path in tmp_path.glob("film/*")) <= 16 * MIB


def test_a_film_is_written_whole_or_not_at_all(tmp_path):
    (film := TickingFilm()).save(tmp_path)
    shoot(film, noise(1))
    full = mock.patch.object(Path, "write_bytes", side_effect=OSError(errno.ENOSPC, "full"))
    with full, pytest.raises(OSError, match="full"):
        film.save(tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("link", ["film", "film/index.json"])
def test_a_link_puts_no_other_file_into_the_page(tmp_path, link):
    (tmp_path / "private/film").mkdir(parents=True)
    (tmp_path / "private/film/index.json").write_text("private")
    (tmp_path / "test" / link).parent.mkdir(parents=True)
    (tmp_path / "test" / link).symlink_to(tmp_path / "private" / link)
    assert (stored_index(tmp_path / "private"), stored_index(tmp_path / "test")) == ("private", None)
