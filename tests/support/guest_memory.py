"""The reference guest's logical memory, read without the harness, so that each can be checked against the other."""

import struct

PAGE, PAGE_MAP, LOGICAL_PAGES = 4096, 0x03F00000, 0x20100


class GuestMemory:
    """Logical memory, given physical memory and the registers. A page that is not hashed is taken from the page map."""

    def __init__(self, ram, sdr1, segments):
        self.ram, self.sdr1, self.segments = ram, sdr1, segments

    def hashed(self, address):
        """Return the physical address that the hash table gives, or None."""
        vsid, page = self.segments[address >> 28] & 0xFFFFFF, address >> 12 & 0xFFFF
        for secondary, hashed in enumerate([vsid ^ page, ~(vsid ^ page)]):
            group = self.sdr1 & 0xFFFF0000 | hashed * 64 & ((self.sdr1 & 0x1FF) << 16 | 0xFFFF)
            for tag, frame in struct.iter_unpack(">II", self.ram[group : group + 64]):
                if tag == 0x80000000 | vsid << 7 | secondary << 6 | page >> 10:
                    return frame & ~0xFFF | address & 0xFFF
        return None

    def resident(self):
        """Return the frame of each page that the page map has, by its logical address."""
        words = struct.unpack_from(f">{LOGICAL_PAGES}I", self.ram, PAGE_MAP)
        return {page * PAGE: word & ~0xFFF for page, word in enumerate(words) if word & 1}

    def physical(self, address):
        (word,) = struct.unpack_from(">I", self.ram, PAGE_MAP + address // PAGE * 4)
        assert word & 1, f"{address:#x} is not resident"
        return word & ~0xFFF | address % PAGE

    def read(self, address, size):
        pieces = b""
        while len(pieces) < size:
            at = self.physical(address + len(pieces))
            pieces += self.ram[at : at + min(size - len(pieces), PAGE - at % PAGE)]
        return pieces

    def unpack(self, layout, address):
        return struct.unpack(">" + layout, self.read(address, struct.calcsize(">" + layout)))

    def long(self, address):
        return self.unpack("I", address)[0]

    def follow(self, address):
        """Return where the block is whose handle is stored at `address`."""
        return self.long(self.long(address))

    def string(self, address):
        return self.read(address + 1, self.read(address, 1)[0]).decode("mac_roman")

    def contents(self, handle, header=16):
        """Return all that a handle holds, going by its block's header."""
        data = self.long(handle)
        unused, size = self.unpack("BI", data - 9)
        return self.read(data, size - header - unused)

    @property
    def current(self):
        return self.string(0x910)

    def windows(self):
        """Return the address of each window of the current process, by title, from the front."""
        found, window = {}, self.long(0x9D6)
        while window:
            found[self.string(self.follow(window + 134))] = window
            window = self.long(window + 144)
        return found
