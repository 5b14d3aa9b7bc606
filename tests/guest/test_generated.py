"""Parsers and state machines on generated input. Leaving a `native` block checks the sanitizers."""

import contextlib
import itertools
import json
import os
import struct

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from macrig import ClassicFile
from macrig.classic import macbinary
from macrig.now.formats.ckproject_rules import objections
from macrig.now.formats.digests import tree_digest
from support.bare_guest import Refusal, frame
from support.guest_projects import PROJECT_ID, copied_project, stage
from support.native_guest import ip_frame

few = settings(max_examples=25)
codes = st.text("ABCxyz 1", min_size=4, max_size=4)
files = st.builds(ClassicFile, st.binary(max_size=700), st.binary(max_size=300), codes, codes)
roman = [letter for letter in bytes(range(32, 256)).decode("mac_roman") if letter not in ":\x7f"]
edits = st.lists(st.tuples(st.integers(0, 2**16), st.binary(max_size=4), st.integers(0, 4)), max_size=4)

TYPES = (  # noqa: SIM905
    "command.request process.list process.quit scene.request file.offer file.end file.cancel file.get "
    "file.list file.mkdir file.move file.trash file.restore "
).split()
COMMANDS = (  # noqa: SIM905
    "front activate launch quit mirror menuact ditemact key development development-project "
    "development-open development-stage development-build development-run development-test "
).split()
KEYS = (  # noqa: SIM905
    "path toPath trashedAs bytes cursor container overwrite ok crc32 target menu item titleLeft serialHi "
    "serialLo psnLow element named code char action candidateID projectID productRef expectedFiles "
    "developmentProject "
).split()
values = st.one_of(
    st.integers(-(2**33), 2**33),
    st.sampled_from(
        [0, 1, 260, 29229057, True, None, "Forth", "Projects:Tide", "Trash", "Finder", "%s%n", "a:" * 200]
    ),
    st.sampled_from(["start", "status", "prepare", "discard", "catalog", "macbinary", PROJECT_ID]),
    st.text(max_size=40),
)
requests = st.builds(
    lambda kind, name, args: json.dumps(
        {"type": kind, "id": 1, "name": name, **args}, ensure_ascii=False
    ).encode(),
    st.just("command.request") | st.sampled_from(TYPES),
    st.sampled_from(COMMANDS),
    st.dictionaries(st.sampled_from(KEYS), values, max_size=12),
)


def edited(data, changes):
    for at, inserted, removed in changes:
        at %= len(data) + 1
        data = data[:at] + inserted + data[at + removed :]
    return data


def overwritten(data, changes):
    return edited(data, [(at, inserted, len(inserted)) for at, inserted, _ in changes])[: len(data)]


def alive(host):
    """Every message on the way must be valid JSON."""
    host.send({"type": "process.list", "id": 99_999})
    while (reply := host.reply())["id"] != 99_999:
        pass
    return reply["processes"][0]["name"] == "Finder"


@pytest.fixture(scope="module")
def lasting(native):
    with native() as guest:
        yield guest.connect()


@few
@given(st.lists(st.tuples(requests, edits), min_size=15, max_size=40))
def test_any_request_leaves_it_answering(native, messages):
    with native() as guest:
        host = guest.connect()
        host.show_projects()
        for path, file in copied_project(host).items():
            host.put(f"Projects:Tide:{path}", file)
        for request, changes in messages:
            host.send(request)
            host.send(edited(request, changes))
            host.send(request, channel=1)
            assert alive(host)


@given(st.text(roman, min_size=1, max_size=31), st.booleans())
def test_names_are_read_as_utf8_or_as_escapes(lasting, name, escaped):
    lasting.send(
        json.dumps({"type": "file.mkdir", "path": f"Projects:{name}"}, ensure_ascii=escaped).encode()
    )
    assert lasting.reply()["path"] == f"Projects:{name}"
    assert [entry["name"] for entry in lasting.ask("file.list", path="Projects")["entries"]] == [name]
    lasting.ask("file.trash", path=f"Projects:{name}")


@given(files, edits)
def test_macbinary_is_refused_or_read_as_python_reads_it(lasting, file, changes):
    whole = macbinary.encode("Note", file)
    # Without the version there is no checksum to stop the damage.
    stream = overwritten(
        whole[:122] + bytes(6) + whole[128:], [(65 + at % 30, *rest) for at, *rest in changes]
    )
    try:
        lasting.put_stream("Note", stream, overwrite=True)
    except Refusal as refusal:
        assert (refusal.code, bool(changes)) == ("io-error", True)
        return
    data, resource = struct.unpack_from(">II", stream, 83)
    start = 128 + -(-data // 128) * 128
    landed = lasting.fetch("file.get", container="macbinary", path="Note")
    assert (landed[65:73], landed[83:91]) == (stream[65:73], stream[83:91])
    assert landed[128 : 128 + data] == stream[128 : 128 + data]
    assert landed[start : start + resource] == stream[start : start + resource]


pieces = st.sampled_from(
    [
        *(bytes([byte]) for byte in b"\r\n=|@/.:\"' -9Ax\xe9"),
        b"",
        b"Build/",
        b"\nname=B",
        b"x" * 40,
        b"x" * 1000,
    ]
)


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 400), pieces, st.integers(0, 3)), max_size=2))
def test_the_manifest_parser_agrees_with_pythons_account_of_it(lasting, changes):
    manifest = edited(copied_project(lasting)["Project.ckp"].data, changes)
    lasting.put("Projects:Tide:Project.ckp", ClassicFile(manifest))
    accepted = "Project" in lasting.command("development-project", action="catalog")
    lasting.ask("file.trash", path="Projects:Tide")
    assert accepted == (not any("guest" in objection.refused_by for objection in objections(manifest)))


paths = st.builds(
    "{}{}".format,
    st.sampled_from(["", "a/", "a b/", "a/Build/", "Build/", ".a/"]),
    st.text("a-. Z0", min_size=1, max_size=3),
)


@few
@given(st.dictionaries(paths.map("{}.c".format), files, max_size=8))
def test_the_tree_digest_is_pythons(lasting, sources):
    tree = copied_project(lasting) | sources
    candidate = stage(lasting, tree, seal=False)
    lasting.ask("file.move", path=f"Projects:.NOW Candidates:{candidate}", toPath="Projects:Tide")
    digest = lasting.command("development-project", projectID=PROJECT_ID)["Digest"]
    lasting.ask("file.trash", path="Projects:Tide")
    lasting.ask("file.trash", path="Projects:.NOW Candidates")
    assert digest == tree_digest(tree)


@settings(max_examples=8, phases=[Phase.generate])  # An example runs many programs: too slow to shrink.
@given(
    st.lists(st.tuples(st.text("abé", min_size=1, max_size=2), st.none() | files), min_size=20, max_size=60)
)
def test_another_reader_finds_what_was_written(native, make_disk, read_folder, steps):
    disk, model = make_disk(), {}
    with native(disk, keep=True) as guest:
        host = guest.connect()
        for name, file in steps:
            if file:
                host.put(f"Projects:{name}", file, overwrite=True)
                model[name] = file
            elif model.pop(name, None):
                host.ask("file.trash", path=f"Projects:{name}")
            guest.sleep(0.3)
        host.shut_down()
        guest.wait(lambda: guest.off, 1)
    assert read_folder(disk, ":Projects") == model


@pytest.fixture(scope="module")
def metadata(make_disk):
    """A disk, and where its master directory block and the first nodes of its catalog are."""
    disk = make_disk()
    with disk.open("rb") as image:
        start = image.read(2**20)
    master = next(at for at in range(0, len(start), 512) if start[at : at + 2] == b"BD")
    block_size, _, first_block = struct.unpack_from(">IIH", start, master + 20)
    (extent,) = struct.unpack_from(">H", start, master + 150)
    catalog = master - 1024 + 512 * first_block + block_size * extent
    return disk, [*range(master, master + 162), *range(catalog, catalog + 3072)]


@settings(max_examples=60)
@given(st.lists(st.tuples(st.integers(0, 3233), st.binary(min_size=1, max_size=2)), min_size=1, max_size=12))
def test_a_damaged_volume_is_refused_or_served(native, metadata, damage):
    disk, places = metadata
    with disk.open("r+b", buffering=0) as image:
        original = os.pread(image.fileno(), places[-1] + 2, 0)
        for index, data in damage:
            os.pwrite(image.fileno(), data, places[index])
        try:
            with native(disk) as guest:
                guest.run(0)
                if guest.off:
                    assert guest.log[-1].startswith("cannot mount the disk: ")
                elif guest.dials:
                    host = guest.answer()
                    with contextlib.suppress(Refusal):
                        host.put("Projects:Note", ClassicFile(b"new"))
                        host.fetch("file.get", path="Forth:Toolbox")
                    guest.sleep(2)
                    assert alive(host)
        finally:
            os.pwrite(image.fileno(), original, 0)


@few
@given(st.lists(st.sampled_from([1, 1, 1, 2, 0]), min_size=7, max_size=23), st.integers(0, 70_000))
def test_tcp_delivers_through_loss_and_repeats(native, fates, size):
    data = bytes(byte % 251 for byte in range(size))
    with native() as guest:
        host = guest.connect()
        guest.copies = itertools.chain(fates * 3, itertools.repeat(1)).__next__
        host.put_stream("Long", data, container="data")
        guest.copies = itertools.chain(fates * 3, itertools.repeat(1)).__next__
        assert host.fetch("file.get", path="Long") == data


@few
@given(st.lists(st.tuples(st.sampled_from(["frame", "tcp", "udp", "cut"]), edits), min_size=20, max_size=60))
def test_nonsense_on_the_network_does_not_stop_it_dialling(native, packets):
    with native() as guest:
        host = guest.connect()
        for layer, changes in packets:
            good = host.channel.segment(16, data=frame({"type": "pong"}))
            damaged = {
                "frame": overwritten(good, changes),
                "tcp": ip_frame(6, edited(good[34:], changes)),
                "udp": ip_frame(17, edited(b"\0\x43\0\x44" + good, changes)),
                "cut": good[: sum(at for at, *_ in changes) % len(good)],
            }
            guest.deliver(damaged[layer])
            guest.run(0)
        guest.sleep(70)
        guest.dials.clear()
        assert alive(guest.connect())
