"""When a volume's files and folders were made and last changed."""

import struct
from typing import NamedTuple

from macrig.disk.hfs.catalog import FILE, FOLDER
from macrig.disk.hfs.forks import Forks
from macrig.disk.hfs.header import Header

# The item's ID and its two dates, by the record's kind.
_HFS = {FOLDER: struct.Struct(">6x3I"), FILE: struct.Struct(">20xI20x2I")}
_PLUS = dict.fromkeys((FOLDER, FILE), struct.Struct(">8x3I"))


class Dates(NamedTuple):
    """In seconds since 1904. HFS keeps local time, and HFS+ keeps UTC."""

    created: int
    modified: int


def read_dates(header: Header) -> dict[int, Dates]:
    """Return each item's dates by its ID. The catalog's records must already have been read without an error."""
    dates = {}
    for _, value in Forks(header).load_whole_catalog().records():
        if layout := _PLUS.get(value[1]) if header.is_plus else _HFS.get(value[0]):
            item_id, created, modified = layout.unpack_from(value)
            dates[item_id] = Dates(created, modified)
    return dates
