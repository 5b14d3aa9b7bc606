"""Reading a volume that a power cut has left in the middle of a change."""

import builtins
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from macrig.disk.files import Item, OpenVolume, with_hard_links_resolved
from macrig.disk.hfs.catalog import File, Folder, Thread, read_records
from macrig.disk.hfs.forks import Forks
from macrig.disk.hfs.header import DamagedVolume, Header


@dataclass
class Catalog:
    """As much of a catalog as could be read."""

    inside: dict[int, list[Folder | File]] = field(default_factory=dict)
    """What each folder holds, by the folder's ID."""
    damage: str | None = None
    """Why some items may be missing."""
    lies_where_header_says: bool = True
    """False if it has more blocks than the volume's header counts, as some writers leave it."""

    @classmethod
    def read(cls, forks: Forks) -> "Catalog":
        inside: dict[int, dict[str, Folder | File]] = {}
        damage, doubtful, is_plus = None, [], forks.header.is_plus
        size = 0
        try:
            size = (tree := forks.load_whole_catalog()).size
            for record in read_records(tree, is_plus):
                if not isinstance(record, Thread):
                    folder = inside.setdefault(record.parent_id, {})
                    if folder.setdefault(record.name, record) != record:
                        doubtful.append(record)
        except DamagedVolume as error:
            damage = str(error)
        for record in doubtful:
            inside[record.parent_id].pop(record.name, None)
            damage = f"its catalog has two different records for {record.name!r}"
        lists = {number: list(folder.values()) for number, folder in inside.items()}
        lists = with_hard_links_resolved(lists) if is_plus else lists
        return cls(lists, damage, size <= forks.header.catalog_file.size)


class CutVolume(OpenVolume):
    """A volume whose catalog may disagree with itself, since a change to it takes several writes.

    An item that the catalog still holds can be read. Only a whole catalog can show that an item is absent, or
    list a folder.
    """

    def __init__(self, header: Header, read_catalog: Callable[[Forks], Catalog]) -> None:
        super().__init__(header)
        self._read_catalog = read_catalog

    @cached_property
    def catalog(self) -> Catalog:
        return self._read_catalog(self._forks)

    @cached_property
    def _inside(self) -> dict[int, builtins.list[Folder | File]]:
        return self.catalog.inside

    def find(self, path: str) -> Item | None:
        if (found := super().find(path)) is None:
            self._require_whole(f"cannot tell whether {path!r} is")
        return found

    def _children(self, folder: Item) -> builtins.list[Item]:
        self._require_whole(f"cannot tell what {folder.name!r} holds")
        return super()._children(folder)

    def _require_whole(self, doubt: str) -> None:
        if self.catalog.damage:
            raise DamagedVolume(f'{doubt} on "{self.name}": {self.catalog.damage}')
