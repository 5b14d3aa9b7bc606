"""Adding files and folders to a copy of a catalog in memory."""

import unicodedata
from itertools import groupby, pairwise
from typing import NamedTuple

from macrig.base.errors import InputError
from macrig.classic.files import MacFile
from macrig.disk.hfs.btree import BTree
from macrig.disk.hfs.btree_writer import Records
from macrig.disk.hfs.catalog import FILE_THREAD, FOLDER_THREAD, File, Folder, Record, read_record
from macrig.disk.hfs.formats import Format, Totals
from macrig.disk.hfs.header import FIRST_ITEM_ID, ROOT_ID, ROOT_PARENT_ID, DamagedVolume, Header
from macrig.disk.hfs.names import check_name

MOST_ITEMS_IN_A_FOLDER = 32767
_LAST_ID = 2**32 - 2
_JOURNAL_CODES = (b"jrnl", b"hfs+")


class Entry(NamedTuple):
    key: bytes
    value: bytearray


class CatalogEditor:
    """Paths are from the top of the volume, with `:` between names. What changes gets the date `date`."""

    def __init__(self, tree: BTree, header: Header, format: Format, date: int) -> None:
        self._header, self._format, self._date = header, format, date
        self._files, self._folders, self._next_id = header.file_count, header.folder_count, header.next_id
        by_parent = groupby(tree.records(), lambda record: format.parent_id(record[0]))
        self._as_read = {parent_id: list(records) for parent_id, records in by_parent}
        self._opened: dict[int, dict[bytes, Entry]] = {}
        """The records under each ID that a path has led to, by the order of their names. A thread has no name."""
        self._root = next(iter(self._under(ROOT_PARENT_ID).values()))
        if header.reuses_ids:
            items = (read_record(*record, header.is_plus) for record in tree.records())
            self._next_id = max(item.id for item in items if item) + 1
        self._next_id = max(self._next_id, FIRST_ITEM_ID)

    def find(self, path: str) -> File | Folder | None:
        """Return the item at `path`, comparing names as the volume does."""
        found: File | Folder | None = self._item(self._root)
        for name in _names(path):
            entry = self._child(found.id, name) if isinstance(found, Folder) else None
            found = self._item(entry) if entry else None
        return found

    def make_folder(self, path: str) -> Folder:
        """Return the folder at `path`, first making it and those above it if they are missing."""
        return self._make_folders(_names(path), path)[1]

    def put_file(self, path: str, file: MacFile) -> tuple[File, bytearray]:
        """Add or replace a file's record. Return it parsed and as bytes, with the forks that it had before.

        A replaced file keeps its ID, so that aliases still find it.
        """
        *above, name = _names(path) or [""]
        _check_new_name(name, path)
        parent, folder = self._make_folders(above, path)
        if old := self._child(folder.id, name):
            _require_plain_file(self._item(old), path)
            record = old.value
        else:
            record = self._format.new_file(self._new_id(), self._date)
            self._files += 1
        self._format.update_file(record, file, self._date)
        item = self._item(self._link(parent, name, record, is_new=not old))
        assert isinstance(item, File)
        return item, record

    def records(self) -> Records:
        """Return every record, in order. Folders that no path has led to stay exactly as they were read."""
        records: Records = []
        for parent_id in sorted(self._as_read.keys() | self._opened.keys()):
            if parent_id in self._opened:
                records += [
                    (key, bytes(value)) for _, (key, value) in sorted(self._opened[parent_id].items())
                ]
            else:
                records += self._as_read[parent_id]
        return records

    def totals(self) -> Totals:
        in_root = [type(self._parse(entry)) for entry in self._under(ROOT_ID).values()]
        return Totals(self._files, self._folders, in_root.count(File), in_root.count(Folder), self._next_id)

    def _make_folders(self, names: list[str], path: str) -> tuple[Entry, Folder]:
        entry, item = self._root, self._item(self._root)
        for name in names:
            if (child := self._child(item.id, name)) is None:
                _check_new_name(name, path)
                child = self._link(
                    entry, name, self._format.new_folder(self._new_id(), self._date), is_new=True
                )
                self._folders += 1
            entry, item = child, self._item(child)
            if isinstance(item, File):
                raise InputError(f"{item.name!r} is a file, and {path!r} needs a folder of that name.")
        assert isinstance(item, Folder)
        return entry, item

    def _link(self, parent: Entry, name: str, record: bytearray, is_new: bool) -> Entry:
        """File a record in its folder under `name`, and give it a thread record if it needs one."""
        format, folder = self._format, self._item(parent)
        assert isinstance(folder, Folder)
        if is_new and folder.item_count >= MOST_ITEMS_IN_A_FOLDER:
            raise InputError(
                f"the folder {folder.name!r} would hold more than the {MOST_ITEMS_IN_A_FOLDER} items that "
                "Mac OS allows. Split them up."
            )
        format.update_folder(parent.value, folder.item_count + is_new, self._date)
        entry = Entry(format.key(folder.id, name), record)
        self._under(folder.id)[format.name_order(entry.key)] = entry
        item = self._item(entry)
        if isinstance(item, Folder) or format.files_have_threads or item.id in self._as_read:
            thread = format.thread(
                FOLDER_THREAD if isinstance(item, Folder) else FILE_THREAD, folder.id, name
            )
            self._under(item.id)[b""] = Entry(format.key(item.id, ""), thread)
        return entry

    def _child(self, folder_id: int, name: str) -> Entry | None:
        try:
            order = self._format.name_order(self._format.key(folder_id, name[:255]))
        except UnicodeEncodeError:
            return None  # HFS cannot hold such a name.
        return self._under(folder_id).get(order) if order else None

    def _under(self, parent_id: int) -> dict[bytes, Entry]:
        if parent_id not in self._opened:
            entries = [Entry(key, bytearray(value)) for key, value in self._as_read.get(parent_id, ())]
            ordered = [(self._format.name_order(entry.key), entry) for entry in entries]
            for (order, _), (next_order, entry) in pairwise(ordered):
                if order >= next_order:
                    raise DamagedVolume(f"its catalog is out of order at {self._parse(entry).name!r}")
            self._opened[parent_id] = dict(ordered)
        return self._opened[parent_id]

    def _new_id(self) -> int:
        if self._next_id > _LAST_ID:
            raise InputError("the volume has used up its file IDs. Copy its files to a new volume.")
        self._next_id += 1
        return self._next_id - 1

    def _parse(self, entry: Entry) -> Record:
        record = read_record(entry.key, bytes(entry.value), self._header.is_plus)
        assert record, "the audit has read every record"
        return record

    def _item(self, entry: Entry) -> File | Folder:
        item = self._parse(entry)
        assert isinstance(item, File | Folder)
        return item


def _check_new_name(name: str, path: str) -> None:
    check_name(name, path)
    if name in (".", ".."):
        raise InputError(
            f"{path!r} has the name {name!r}, which Apple's disk check calls illegal. Choose another."
        )


def _require_plain_file(old: File | Folder, path: str) -> None:
    if isinstance(old, Folder):
        raise InputError(f"{path!r} is a folder. End it with a colon to put the file into it.")
    if old.special or (old.type, old.creator) == _JOURNAL_CODES:
        kind = old.special or "part of the volume's journal"
        raise InputError(f"{path!r} is a {kind}, which only macOS can replace. Choose another name.")


def _names(path: str) -> list[str]:
    return unicodedata.normalize("NFC", path).split(":") if path else []
