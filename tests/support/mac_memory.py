"""Mac OS's records, laid out by hand in a few pages, and a machine that has those pages behind a hash table."""

import struct
from types import SimpleNamespace

from macrig.machine.memory import PAGE, Unreadable, require_inside
from macrig.machine.translation import Mmu
from macrig.toolbox.records.low_memory import roots_of
from macrig.toolbox.records.programs import read_program

USER, BUTTON, CHECK_BOX, CONTROL, LABEL, FIELD = 0, 4, 5, 7, 8 + 128, 16
BUTTON_CODE, SCROLL_BAR_CODE, GROUP_CODE, TEXT_CODE, POPUP_CODE = 0, 1, 10, 18, 63
CONTENT = (100, 80, 400, 280)
PAGES = 16


def rect(box):
    left, top, right, bottom = box
    return struct.pack(">4h", top, left, bottom, right)


def pascal(text):
    return bytes([len(text)]) + text.encode("mac_roman")


class Mac:
    """Logical memory from address 0. Boxes inside a window are relative to its content."""

    def __init__(self, header=16):
        self.memory, self.top, self.header = bytearray(PAGES * PAGE), PAGE, header
        self.codes = {number: self.handle(b"code") for number in (0, 1, 10, 18, 63)}
        references = b"".join(struct.pack(">h6xI", *pair) for pair in self.codes.items())
        types = struct.pack(">H4sHH", 0, b"CDEF", len(self.codes) - 1, 10) + references
        self.put(0xA50, ">I", self.handle(struct.pack(">24xH2x", 28) + types))
        self.put(0x2A6, ">I", PAGE)
        self.put(0xBAA, ">h", 20)
        self.run("Notes")

    def run(self, name, window=0, menus=0, zone=0x1E000000):
        """Give low memory to a process."""
        self.put(0x910, "32s", pascal(name))
        for address, value in [(0x9D6, window), (0xA1C, menus), (0x2AA, zone), (0x908, zone + 0x10000)]:
            self.put(address, ">I", value)

    def put(self, address, layout, *values):
        struct.pack_into(layout, self.memory, address, *values)

    def long(self, address):
        return int.from_bytes(self.memory[address : address + 4])

    def block(self, data):
        padding = -len(data) % 4
        address = self.top + self.header
        self.put(address - 9, f">BI4x{len(data)}s", padding, self.header + len(data) + padding, data)
        self.top = address + len(data) + padding
        return address

    def handle(self, data):
        return self.block(self.block(data).to_bytes(4))

    def region(self, box, *rows):
        words = [word for row in rows for word in (*row, 0x7FFF)] + [0x7FFF] * bool(rows)
        return self.handle(struct.pack(f">H8s{len(words)}h", 10 + 2 * len(words), rect(box), *words))

    def window(self, title, behind=0, *, kind=8, active=True, visible=True, frame=1):
        left, top, right, bottom = CONTENT
        shown = self.region((0, 0, right - left, bottom - top))
        port = struct.pack(">8x8s8xI80x", rect((-left, -top, 540, 400)), shown)
        boxes = (left - frame, top - 19 * frame, right + frame, bottom + frame), CONTENT, (0, 0, 0, 0)
        fields = kind, visible, active, True, *map(self.region, boxes), self.handle(pascal(title)), behind
        return self.block(port + struct.pack(">h???x3I8xI6xI22x", *fields))

    def control(self, window, title, box, code=BUTTON_CODE, *, value=0, hilite=0, visible=True, data=0):
        links = (
            self.long(window + 140),
            window,
            rect(box),
            visible,
            hilite,
            value,
            0,
            50,
            self.codes[code],
            data,
        )
        self.put(
            window + 140, ">I", handle := self.handle(struct.pack(">2I8s?B3h2I8x", *links) + pascal(title))
        )
        return handle

    def text(self, text):
        return self.handle(text.encode("mac_roman"))

    def items(self, window, *items, focus=0):
        """Make a window a dialog. Each item is a type, a handle and a box."""
        entries = (struct.pack(">I8sB", handle, rect(box), kind) + b"\3old\0" for kind, handle, box in items)
        text = items[focus - 1][1] if focus else self.text("")
        length = self.long(self.long(text) - 8) - self.header - self.memory[self.long(text) - 9]
        edit = self.handle(struct.pack(">32x2H24xHI16xI", 1, 2, length, text, window))
        listed = self.handle(struct.pack(">h", len(items) - 1) + b"".join(entries))
        self.put(window + 156, ">2Ih", listed, edit, focus - 1)

    def list(self, window, box, rows, selected, first):
        bar = self.control(window, "", (box[2], box[1], box[2] + 16, box[3]), SCROLL_BAR_CODE)
        ends = [len("".join(rows[:count])) | 0x8000 * (count == selected) for count in range(len(rows) + 1)]
        fields = rect(box), window, 16, rect((0, first, 1, first + 2)), bar, rect((0, 0, 1, len(rows)))
        record = struct.pack(f">8sI4xh2x8sI40x8sI2x{len(ends)}H", *fields, self.text("".join(rows)), *ends)
        self.put(self.long(bar) + 36, ">I", self.handle(record))
        return bar

    def menu(self, menu_id, title, *items, flags=0xFFFFFFFF, height=0):
        """Each item is a title, or a title with a key and a mark."""
        whole = ((item, 0, 0) if isinstance(item, str) else item for item in items)
        data = b"".join(pascal(text) + bytes([0, key, mark, 0]) for text, key, mark in whole)
        return self.handle(struct.pack(">3h4xI", menu_id, 0, height, flags) + pascal(title) + data + b"\0")

    def programs(self, front, *names):
        items = ((name, 0, 0x12 * (place == front)) for place, name in enumerate(names))
        return self.menu(-16489, "\1icon", "Hide", "Show All", "-", *items)

    def bar(self, *menus, submenus=()):
        entries = b"".join(struct.pack(">Ih", menu, 10 + 40 * place) for place, menu in enumerate(menus))
        below = b"".join(struct.pack(">I2x", menu) for menu in submenus)
        return self.handle(
            struct.pack(">2h2x", len(entries), 10 + 40 * len(menus)) + entries + bytes(6) + below
        )

    def read(self, address, length):
        if not 0 <= address <= len(self.memory) - length:
            raise Unreadable("that is not in memory")
        return bytes(self.memory[address : address + length])

    def view(self):
        return read_program(self.read, roots_of(self.memory), front=True)[0]


def furnished(header=16):
    """Return a Mac whose program has one of everything. `parts` holds some of the addresses."""
    mac = Mac(header)
    document = mac.window("Note", mac.window("Unseen", visible=False), active=False)
    mac.control(document, "Send", (10, 10, 70, 30), hilite=255)
    mac.control(document, "", (284, 0, 300, 200), SCROLL_BAR_CODE, value=7)
    dialog = mac.window("Options", document, kind=2)
    colours = mac.menu(70, "", "Red", "-", "Blue")
    places = [(10, 20 * row, 150, 20 * row + 16) for row in range(7)]
    popup = mac.control(
        dialog, "Colour:", places[5], POPUP_CODE, value=3, data=mac.handle(struct.pack(">Ih", colours, 70))
    )
    bar = mac.list(dialog, (170, 10, 270, 42), ["One", "Two", "", "Four"], selected=1, first=1)
    mac.items(
        dialog,
        (BUTTON, mac.control(dialog, "OK", places[0]), places[0]),
        (CHECK_BOX, mac.control(dialog, "Wrap", places[1], value=1), places[1]),
        (LABEL, label := mac.text("Save “^0”^1?\rSure?"), places[2]),
        (FIELD, mac.text("café"), places[3]),
        (FIELD, mac.text("^0 typed"), places[4]),
        (CONTROL, popup, places[5]),
        (USER, 0, (170, 10, 270, 42)),
        (LABEL, mac.text("Hidden"), (16394, 0, 16500, 16)),
        focus=5,
    )
    mac.put(0xAA0, ">I", mac.handle(pascal("Read Me")))
    fonts = mac.menu(5, "", "Chicago", ("Geneva", 0, 0x12))
    file = mac.menu(2, "File", ("New", ord("N"), 0), "-", "Undo", ("Font", 0x1B, 5), flags=~8 & 0xFFFFFFFF)
    menus = mac.bar(
        mac.menu(1, "\x14", "\0\0Chooser"), file, mac.programs(1, "Finder", "Notes"), submenus=[fonts]
    )
    mac.run("Notes", dialog, menus)
    mac.parts = SimpleNamespace(
        dialog=dialog, document=document, label=label, bar=bar, file=file, fonts=fonts
    )
    return mac


class PagedRam:
    """Physical memory in which a Mac's pages are scattered. Those in `missing` are only in the page map."""

    size, piece_size, is_direct = 4 << 20, PAGE, True
    mmu = Mmu(0x100000, (0x123, 0x456, 0x789, 0xABC))

    def __init__(self, mac, missing=(), page_map=0x280000):
        self.mac, self.tables, self.on_read = mac, bytearray(self.size), lambda address: None
        self.pages = {0x4000 if page == 0 else 0x40000 + page * 7 % 31 * PAGE: page for page in range(PAGES)}
        for frame, page in self.pages.items():
            is_second = page % 2
            group = self.mmu.table + ((0x123 ^ page ^ -is_second) * 64 & 0xFFFF)
            key = (page not in missing) << 31 | 0x123 << 7 | is_second << 6
            struct.pack_into(">2I", self.tables, group + 8 * (page % 8), key, frame | 0x182)
            if page_map:
                struct.pack_into(">I", self.tables, page_map + 4 * page, frame | 1)

    def read(self, address, length):
        require_inside([(address, length)], self.size)
        self.on_read(address)
        if address in self.pages and length <= PAGE:
            return self.mac.read(self.pages[address] * PAGE, length)
        return bytes(self.tables[address : address + length])

    def read_many(self, spans):
        return [self.read(*span) for span in spans]
