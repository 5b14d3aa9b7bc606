"""Disk images for tests, made without macrig's own writer."""

import os
import struct
import subprocess
import sys
import unicodedata
from itertools import accumulate

from macrig import ClassicFile
from macrig.classic import macbinary

CLEAN, DIRTY = 0x0100, 0x0000
SAMPLE = ClassicFile(b"data fork\r" * 100, bytes(range(256)) * 6, "TEXT", "ttxt", 0x2000)
# Long enough to lie in more pieces than a catalog record can list.
LONG = ClassicFile(
    b"".join(b"data %06d\r" % n for n in range(3500)),
    b"".join(b"rsrc %06d\r" % n for n in range(3500)),
    "APPL",
    "Long",
)
FILES = {"Sample": SAMPLE, "Café:Long": LONG, "Café:Empty": ClassicFile(b"")}
PLUS_BLOCK = 4096


def tool(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, **options).stdout


def macrig(*arguments, **options):
    """The real command, in a process of its own."""
    command = [sys.executable, "-c", "from macrig.cli.main import main; main()", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert "Traceback" not in result.stderr
    return result


class Hfsutils:
    """hfsutils on one image. It keeps its state in HOME, and speaks MacRoman."""

    def __init__(self, image):
        self.image, self._home = image, image.with_name(f"{image.name}.home")
        self._home.mkdir(exist_ok=True)

    def __call__(self, *command):
        encoded = [part.encode("mac_roman") if isinstance(part, str) else part for part in command]
        environment = {"HOME": str(self._home), "PATH": os.environ["PATH"]}
        return subprocess.run(encoded, check=True, capture_output=True, env=environment).stdout

    def put(self, path, file):
        (self._home / "in.bin").write_bytes(macbinary.encode("in", file))
        self("hcopy", "-m", self._home / "in.bin", f":{path}")

    def get(self, path):
        self("hcopy", "-m", f":{path}", self._home / "out.bin")
        return macbinary.decode((self._home / "out.bin").read_bytes())[1]


def hfs_volume(folder):
    """An 800 KB volume "Old Disk" that holds FILES, with `Café:Long` fragmented."""
    image = folder / "hfsutils.img"
    image.write_bytes(bytes(800 * 1024))
    hfs = Hfsutils(image)
    hfs("hformat", "-l", "Old Disk", image)
    hfs("hmkdir", ":Café", ":Gaps")
    hfs.put("Sample", SAMPLE)
    hfs.put("Café:Empty", FILES["Café:Empty"])
    fillers = [folder / f"gap{number}" for number in range(40)]
    for filler in fillers:
        filler.write_bytes(bytes(6000))
    hfs("hcopy", "-r", *fillers, ":Gaps")
    free = int.from_bytes(image.read_bytes()[1024 + 34 :][:2]) * 512
    hfs.put("Gaps:rest", ClassicFile(bytes(free - 16 * 1024)))
    hfs("hdel", *(f":Gaps:{filler.name}" for filler in fillers[::2]))
    hfs.put("Café:Long", LONG)
    hfs("hdel", ":Gaps:rest", *(f":Gaps:{filler.name}" for filler in fillers[1::2]))
    hfs("hrmdir", ":Gaps")
    hfs("humount")
    return image.read_bytes()


def plus_volume(name="Plus Disk", files=FILES, signature=b"H+", unix=None):
    """A small HFS+ volume in which every fork is fragmented. Each tree is one leaf, so give few files.

    `unix` gives some paths record flags, owner's flags, a mode and a link number.
    """
    count = 128
    blocks, overflow = {}, []

    def store(content, places):
        runs = []
        for at in range(0, len(content), PLUS_BLOCK):
            runs.append((place := next(places), 1))
            blocks[place] = content[at : at + PLUS_BLOCK]
        return runs

    def listed(runs):
        return b"".join(struct.pack(">II", *run) for run in runs[:8]).ljust(64, b"\0")

    def fork(content, places, file_id=0, kind=0):
        runs = store(content, places)
        for at in range(8, len(runs), 8):
            overflow.append((struct.pack(">BxII", kind, file_id, at), listed(runs[at:])))
        return struct.pack(">QII", len(content), PLUS_BLOCK, len(runs)) + listed(runs)

    def place(parent_id, text):
        encoded = unicodedata.normalize("NFD", text).encode("utf-16-be")
        return struct.pack(">IH", parent_id, len(encoded) // 2) + encoded

    folders = sorted({path.rpartition(":")[0] for path in files} - {""})
    ids = {"": 2} | {path: number for number, path in enumerate([*folders, *files], 16)}
    file_places, records = iter(range(10, count - 2, 2)), []
    for path, item_id in ids.items():
        parent, _, own_name = path.rpartition(":")
        where = (ids[parent], own_name) if path else (1, name)
        if file := files.get(path):
            identity = file.type.encode(), file.creator.encode(), file.flags
            bits, *fields = (unix or {}).get(path, (0, 0, 0, 0))
            value = struct.pack(">HH4xI29xBHI4s4sH30x", 2, 2 | bits, item_id, *fields, *identity)
            value += fork(file.data, file_places, item_id) + fork(file.resource, file_places, item_id, 0xFF)
        else:
            held = sum(bool(other) and other.rpartition(":")[0] == path for other in ids)
            value = struct.pack(">H2xII76x", 1, held, item_id)
        records += [(where, value), ((item_id, ""), struct.pack(">H2x", 4 if file else 3) + place(*where))]
    records.sort(key=lambda record: (record[0][0], record[0][1].lower()))

    system_places = iter(range(2, 10))
    extents = fork(_plus_tree(overflow, 10, 0, 2), system_places)
    catalog = fork(_plus_tree([(place(*key), value) for key, value in records], 516, 0xCF, 6), system_places)
    used = {0, 1, count - 1, *blocks}
    bitmap = fork(sum(1 << 8 * PLUS_BLOCK - 1 - block for block in used).to_bytes(PLUS_BLOCK), iter([1]))
    version = 4 if signature == b"H+" else 5
    header = struct.pack(">2sHI4s20x", signature, version, CLEAN, b"8.10")
    header += struct.pack(">5I4x", len(files), len(folders), PLUS_BLOCK, count, count - len(used))
    header += struct.pack(
        ">3I4xQI28x", PLUS_BLOCK, PLUS_BLOCK, 16 + len(ids), 1, ids[folders[0]] if folders else 0
    )
    header += bitmap + extents + catalog
    volume = b"".join(blocks.get(number, b"").ljust(PLUS_BLOCK, b"\0") for number in range(count))
    return patched(patched(volume, 1024, header), len(volume) - 1024, header)


def _plus_tree(records, longest_key, comparison, attributes):
    def node(kind, height, contents):
        offsets = list(accumulate(map(len, contents), initial=14))
        table = struct.pack(f">{len(offsets)}H", *reversed(offsets))
        body = struct.pack(">8xBBH2x", kind, height, len(contents)) + b"".join(contents)
        assert len(body) + len(table) <= PLUS_BLOCK
        return body.ljust(PLUS_BLOCK - len(table), b"\0") + table

    leaf = int(bool(records))
    fields = (leaf, leaf, len(records), leaf, leaf, PLUS_BLOCK, longest_key, 2, 1 - leaf, PLUS_BLOCK)
    header = struct.pack(">HIIIIHHII2xIxBI64x", *fields, comparison, attributes)
    in_use = (b"\xc0" if leaf else b"\x80").ljust(PLUS_BLOCK - 256, b"\0")
    contents = [len(key).to_bytes(2) + key + value for key, value in records]
    return node(1, 0, [header, bytes(128), in_use]) + (node(255, 1, contents) if leaf else bytes(PLUS_BLOCK))


def wrapped(plus):
    """As Mac OS 9 lays out HFS+. The wrapper is only a header, and it always says clean."""
    blocks = len(plus) // PLUS_BLOCK
    header = struct.pack(">2s8xH6xHI4xH6x28p", b"BD", 0x8300, blocks + 1, PLUS_BLOCK, 8, b"wrapper")
    header = header.ljust(124, b"\0") + struct.pack(">2sHH", b"H+", 1, blocks)
    return patched(bytes(2 * PLUS_BLOCK), 1024, header) + plus + bytes(1024)


def partitioned(*volumes, block=512, declared_block=None, empty_entries=0):
    count = 1 + empty_entries + len(volumes)
    entries, start = [(1, count, b"Apple_partition_map"), *[(0, 0, b"Apple_Void")] * empty_entries], count + 1
    for volume in volumes:
        entries.append((start, -(-len(volume) // block), b"Apple_HFS"))
        start += entries[-1][1]
    parts = [struct.pack(">2sHI", b"ER", declared_block or block, start)]
    parts += [struct.pack(">2s2xIII32x32s", b"PM", count, *entry) for entry in entries]
    return b"".join(part + bytes(-len(part) % block) for part in (*parts, *volumes))


def diskcopy(volume):
    tags = bytes(len(volume) // 512 * 12)
    return struct.pack(">64pII8xBB2s", b"Floppy", len(volume), len(tags), 1, 0x22, b"\1\0") + volume + tags


def patched(data, offset, new):
    return data[:offset] + new + data[offset + len(new) :]


def marked(volume, attributes):
    """A bare HFS or HFS+ volume with other attribute bits."""
    return patched(volume, 1024 + (10 if volume[1024:1026] == b"BD" else 6), attributes.to_bytes(2))


def write(path, data):
    path.write_bytes(data)
    return path


def qcow2(path, data, *options):
    raw = write(path.with_name(f"{path.name}.raw"), data)
    tool("qemu-img", "convert", "-f", "raw", "-O", "qcow2", *options, raw, path)
    return path


def overlay(path, base, data):
    """A qcow2 file over the qcow2 file `base` beside it, that reads as `data`."""
    return qcow2(path, data, "-B", base.name, "-F", "qcow2")
