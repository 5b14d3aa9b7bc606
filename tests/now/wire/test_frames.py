"""Frames, and control messages as the guest reads them."""

import contextlib
import itertools
import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from macrig.now.wire.errors import ProtocolError, Unsendable
from macrig.now.wire.frames import HEADER, MAX_PAYLOAD, Frame, FrameDecoder
from macrig.now.wire.messages import decode_message, encode_message

octets = st.integers(0, 255)
frames = st.builds(Frame, octets, octets, st.integers(0, 0xFFFF), st.binary(max_size=40))
mac_roman = st.binary(max_size=31).map(lambda data: data.decode("mac_roman"))
names = mac_roman | st.sampled_from(["path", "name", "id", "type", "bytes", 'a"path', '"path":"x"', "a\\"])


def pieces(stream, cuts):
    edges = [0, *sorted(cuts), len(stream)]
    return [stream[start:end] for start, end in itertools.pairwise(edges)]


@given(st.lists(frames, max_size=6), st.lists(st.integers(0, 300)))
def test_frames_survive_being_cut_anywhere(sent, cuts):
    decoder, stream = FrameDecoder(), b"".join(frame.encode() for frame in sent)
    assert [frame for piece in pieces(stream, cuts) for frame in decoder.feed(piece)] == sent


@given(st.lists(st.binary(max_size=12) | frames.map(Frame.encode)))
def test_any_bytes_give_the_frames_that_they_spell_or_a_protocol_error(chunks):
    decoder, found = FrameDecoder(), []
    with contextlib.suppress(ProtocolError):
        for chunk in chunks:
            found += decoder.feed(chunk)
    assert b"".join(chunks).startswith(b"".join(frame.encode() for frame in found))


def test_an_oversized_frame_is_refused_by_its_header_after_the_frames_before_it():
    decoder, largest = FrameDecoder(), Frame(1, 1, 0x0203, bytes(MAX_PAYLOAD))
    assert largest.encode()[:8] == bytes.fromhex("0101020300008000")
    found = decoder.feed(largest.encode() + HEADER.pack(0, 0, 0, MAX_PAYLOAD + 1))
    assert next(found) == largest
    with pytest.raises(ProtocolError, match="32769"):
        next(found)


def as_the_guest_reads(payload, key):
    """The first `"key"` anywhere counts, and only if a colon follows."""
    after = payload.decode("ascii").partition(f'"{key}"')[2]
    return json.JSONDecoder().raw_decode(after[1:])[0] if after.startswith(":") else None


@given(name=names, path=names, creator=st.sampled_from(["ttxt", "path", "name", "type"]))
@example(name="path", path="Work", creator="ttxt")
def test_no_value_hides_a_key_from_the_guest(name, path, creator):
    message = {"creator": creator, "name": name, "bytes": 3, "path": path, "id": 9, "type": "file.offer"}
    payload = encode_message(message | {"fileType": None})
    assert payload.startswith(b'{"type":"file.offer","id":9,')
    assert {key: as_the_guest_reads(payload, key) for key in message} == message == json.loads(payload)


@pytest.mark.parametrize(
    "message",
    [
        {"type": "file.list", "path": "日本"},
        {"type": "file.list", "path": "a" * 224},
        {"type": "file.offer", "creator": "é   "},
        {"type": "command.request", "name": "front", "args": {"name": "Finder"}},
        {"type": "command.request", "name": "script", "args": {"source": "é" * 700}},
    ],
    ids=["not MacRoman", "would be cut", "token", "nested key", "too long"],
)
def test_what_the_guest_would_misread_is_never_sent(message):
    with pytest.raises(Unsendable):
        encode_message(message)


def test_raw_mac_roman_is_read():
    assert decode_message(b'{"type":"hello","name":"Caf\x8e"}')["name"] == "Café"


@pytest.mark.parametrize(
    "payload", [b"", b"[]", b"{}", b'{"type":1}', b"[" * 30_000], ids=lambda p: repr(p[:12])
)
def test_anything_but_a_typed_object_is_a_protocol_error(payload):
    with pytest.raises(ProtocolError):
        decode_message(payload)
