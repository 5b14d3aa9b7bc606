"""Numbers, strings and handles in memory that cannot be trusted. Everything is big-endian and MacRoman."""

from collections import Counter
from collections.abc import Iterable, Iterator

from macrig.machine.memory import Unreadable
from macrig.machine.translation import Read

_LOW_MEMORY_END = 0x1000
_HEADER_SIZES = (12, 16)
_LONGEST_TEXT = 0x8000
# Several times what the busiest desktop needs. It bounds the work that crafted or damaged records can cause.
_ALLOWANCE, _BYTES_FOR_ONE = 20_000, 64


def as_text(data: bytes) -> str:
    return data.decode("mac_roman")


class Heap:
    """Logical memory, with an allowance of work. Each method raises `Unreadable` for what makes no sense."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self._allowance = _ALLOWANCE

    def spend(self, records: int) -> None:
        self._allowance -= records
        if self._allowance < 0:
            raise Unreadable("there are more records than any real program has")

    def read(self, address: int, length: int) -> bytes:
        self.spend(1 + length // _BYTES_FOR_ONE)
        return self._read(address, length) if length else b""

    def word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 2), signed=True)

    def long(self, address: int) -> int:
        return int.from_bytes(self.read(address, 4))

    def string(self, address: int) -> str:
        """Read a Pascal string."""
        return as_text(self.read(address + 1, self.read(address, 1)[0]))

    def block(self, handle: int) -> int:
        """Return where a handle's data is now."""
        return pointer(self.long(pointer(handle)))

    def chain(
        self, first: int, what: str, *, link: int = 0, of_handles: bool = False
    ) -> Iterator[tuple[int, int]]:
        """Follow a linked list. Yields each pointer or handle in it, with the address of its record."""
        seen = set()
        while first:
            if first in seen:
                raise Unreadable(f"the list of {what} runs in a circle")
            seen.add(first)
            address = self.block(first) if of_handles else pointer(first)
            yield first, address
            first = self.long(address + link)

    def size_with_header(self, block: int) -> int:
        """Return the size of a block's data and header together, without its padding."""
        header = self.read(block - 9, 5)
        return int.from_bytes(header[1:]) - header[0]

    def header_size(self, known_sizes: Iterable[tuple[int, int]]) -> int:
        """Work out the size of a block header, which differs among systems, from blocks whose sizes are known."""
        votes = Counter(self.size_with_header(block) - size for block, size in known_sizes)
        for size in _HEADER_SIZES:
            if votes[size] >= 2 and 2 * votes[size] > votes.total():
                return size
        raise Unreadable("this system's memory blocks have headers of an unknown kind")

    def text(self, block: int, length: int) -> str:
        if not 0 <= length < _LONGEST_TEXT:
            raise Unreadable(f"a text is said to have {length} characters")
        return as_text(self.read(block, length))


def pointer(address: int) -> int:
    """Return an address if a record could be there."""
    if address < _LOW_MEMORY_END or address & 1:
        raise Unreadable(f"no record can be at the address {address:#x}")
    return address
