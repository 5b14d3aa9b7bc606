"""The VNC client, and the thread that feeds a film from it. tests/rig/test_filming.py has them on QEMU."""

import contextlib
import io
import queue
import socket
import struct
import threading
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from macrig.machine import film_feed
from macrig.machine.film_feed import FilmFeed
from macrig.machine.vnc import VncClient, VncError
from PIL import Image
from support.films import GREETING, pixels, vnc_greeting, vnc_update

SIZE = (400, 300)
BLACK, WHITE = Image.new("RGB", SIZE), Image.new("RGB", SIZE, "white")
WHOLE = (0, 0, *SIZE)


def greeted(said):
    (client := VncClient(io.BytesIO(vnc_greeting(*SIZE) + said), len)).greet()
    return client


def rgb(client):
    return Image.frombytes("RGB", client.size, bytes(client.screen), "raw", "BGRX")


@settings(max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 380), st.integers(0, 280), st.integers(0, 20), st.integers(0, 20))))
def test_a_few_boxes_hold_all_that_was_drawn(sent):
    client, drawn, told = greeted(vnc_update(WHITE, *sent)), BLACK.copy(), BLACK.copy()
    boxes = client.read_change()
    for target, source, areas in ((drawn, WHITE, sent), (told, rgb(client), boxes)):
        for left, top, width, height in areas:
            target.paste(source.crop((left, top, left + width, top + height)), (left, top))
    assert rgb(client) == drawn == told and len(boxes) <= 8


def test_changes_are_joined_only_if_they_are_near():
    client = greeted(vnc_update(WHITE, (0, 0, 16, 1), (16, 1, 16, 4), (380, 280, 16, 16)))
    assert client.read_change() == [(0, 0, 32, 5), (380, 280, 16, 16)]


def test_a_bell_and_a_clipboard_are_passed_over():
    clipboards = struct.pack(">B3xi2s", 3, 2, b"hi") + struct.pack(">B3xiI", 3, -4, 1 << 24)
    assert greeted(b"\x02" + clipboards + vnc_update(WHITE, WHOLE)).read_change() == [WHOLE]


@pytest.mark.parametrize(
    ("said", "words"),
    [
        (struct.pack(">BxHHHHHi", 0, 1, 399, 0, 2, 1, 0), "outside the screen"),
        (struct.pack(">BxHHHHHi", 0, 1, 0, 0, 65535, 65535, -223), "65535 by 65535"),
        (struct.pack(">BxHHHHHi", 0, 1, 0, 0, 1, 1, 16), "encoding 16"),
        (struct.pack(">B3xi", 3, 2**31 - 1), "clipboard"),
        (b"\x09", "type 9"),
    ],
    ids=["outside", "huge", "encoding", "clipboard", "type"],
)
def test_what_cannot_be_followed_is_refused(said, words):
    with pytest.raises(VncError, match=words):
        greeted(said).read_change()


@given(st.sampled_from([b"", GREETING, vnc_greeting(4, 4), vnc_greeting(4, 4) + b"\0\0\0\1"]), st.binary())
def test_no_bytes_break_the_client(start, rest):
    client = VncClient(io.BytesIO(start + rest), len)
    with pytest.raises((VncError, EOFError)):
        client.greet()
        while True:
            client.read_change()
            assert len(client.screen) == client.size[0] * client.size[1] * 4


class Told(queue.Queue):
    """A reel that passes on what it is told."""

    def add(self, screen, size, boxes):
        self.put(bytes(screen))

    def stop(self, problem=None):
        self.put(problem)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A feed, what it tells its reel, and the server's end of its socket."""
    monkeypatch.chdir(tmp_path)  # A socket's path must be short.
    with socket.create_server("film", family=socket.AF_UNIX) as listener:
        feed = FilmFeed(tmp_path.relative_to(tmp_path), told := Told())
        with contextlib.closing(feed), listener.accept()[0] as server:
            yield feed, told, server


def test_closing_ends_a_feed_whose_qemu_froze_in_mid_frame(served):
    feed, told, server = served
    server.sendall(vnc_greeting(*SIZE) + vnc_update(WHITE, WHOLE) + vnc_update(BLACK, WHOLE)[:999])
    assert told.get(timeout=30) == pixels(WHITE)
    (closing := threading.Thread(target=feed.close, daemon=True)).start()
    closing.join(5)
    assert not closing.is_alive() and told.get_nowait() is None


def test_a_server_that_cannot_be_followed_ends_the_film_and_raises_nothing(served):
    feed, told, server = served
    server.sendall(vnc_greeting(*SIZE) + vnc_update(WHITE, WHOLE) + b"\x09")
    assert [told.get(timeout=30) for _ in range(2)][1].endswith("it sent a message of type 9")
    feed.close()
    assert feed.frames is None


def test_an_absent_server_raises_nothing(tmp_path):
    FilmFeed(tmp_path, told := Told()).close()
    assert "could not be watched" in told.get_nowait()


def test_a_guest_that_draws_without_end_is_filmed_more_slowly(served, monkeypatch):
    monkeypatch.setattr(film_feed, "SAVED_SECONDS", 0)
    _, told, server = served
    began = time.monotonic()
    server.sendall(vnc_greeting(*SIZE) + vnc_update(WHITE, WHOLE) * 5)
    for _ in range(5):
        told.get(timeout=30)
    assert time.monotonic() - began >= 4 * SIZE[0] * SIZE[1] / film_feed.PIXELS_A_SECOND
