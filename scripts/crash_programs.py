"""Write the two tiny 68K applications of fixtures/crash-check, which show whether crashes can be seen on a disk.

Each shows a menu bar and waits until it is told to quit, by its menu, by Command-Q or by an Apple event, or until
10 seconds have passed. Then one quits properly and the other crashes. They differ in that one instruction.
"""

import struct
from collections.abc import Mapping

from macrig import ClassicFile
from macrig.images.crash_check import CRASHES, QUITS

_DATA_AT, _MAP_HEADER_SIZE, _NO_NAME = 256, 28, -1
_ILLEGAL, _EXIT_TO_SHELL = "4AFC", "A9F4"

# A line has the instruction's words, its assembly, and what it is for. `@name` is the distance from that word to
# the label. A Toolbox call takes its arguments from the stack, and leaves its result in the room made below them.
# Under A5 lie QuickDraw's globals, the event at -256, the clicked window at -260, and the time to end at -264.
_LISTING = """
    486D FFFC           | pea -4(a5)            | QuickDraw's globals end here.
    A86E                | _InitGraf             | Start QuickDraw,
    A8FE                | _InitFonts            | the Font Manager,
    A912                | _InitWindows          | the Window Manager,
    A930                | _InitMenus            | the Menu Manager,
    A9CC                | _TEInit               | TextEdit,
    42A7                | clr.l -(sp)           | and, with no procedure to resume at,
    A97B                | _InitDialogs          | the Dialog Manager.
    A850                | _InitCursor           | Show the arrow.

    42A7                | clr.l -(sp)           | Make room for a menu's handle.
    3F3C 0080           | move.w #128,-(sp)     | The Apple menu has this ID
    487A @apple         | pea apple(pc)         | and this title.
    A931                | _NewMenu              | Make it,
    4267                | clr.w -(sp)           | and at the end of the bar
    A935                | _InsertMenu           | insert it.
    42A7                | clr.l -(sp)           | Make room for another handle.
    3F3C 0081           | move.w #129,-(sp)     | The File menu has this ID
    487A @file          | pea file(pc)          | and this title.
    A931                | _NewMenu              | Make it,
    2F17                | move.l (sp),-(sp)     | keep a copy of its handle,
    4267                | clr.w -(sp)           | and at the end of the bar
    A935                | _InsertMenu           | insert it.
    487A @quit          | pea quit(pc)          | Its only item
    A933                | _AppendMenu           | is added.
    A937                | _DrawMenuBar          | Show both menus.

    4267                | clr.w -(sp)           | Make room for an error code.
    2F3C 6165 7674      | move.l #'aevt',-(sp)  | The Apple event of this class
    2F3C 7175 6974      | move.l #'quit',-(sp)  | and this ID
    487A @handler       | pea handler(pc)       | goes to this handler,
    42A7                | clr.l -(sp)           | which needs no reference value
    4267                | clr.w -(sp)           | and is not the system's.
    303C 091F           | move.w #$091F,d0      | Select AEInstallEventHandler,
    A816                | _Pack8                | and call it.
    301F                | move.w (sp)+,d0       | Drop the error code.

    42A7                | clr.l -(sp)           | Make room for the time,
    A975                | _TickCount            | and get it, in sixtieths of a second.
    201F                | move.l (sp)+,d0       | Take it,
    0680 0000 0258      | addi.l #600,d0        | add 10 seconds,
    2B40 FEF8           | move.l d0,-264(a5)    | and keep that as the time to end.
loop:
    42A7                | clr.l -(sp)           | Make room for the time,
    A975                | _TickCount            | get it,
    201F                | move.l (sp)+,d0       | and take it.
    B0AD FEF8           | cmp.l -264(a5),d0     | If the time to end has come,
    6400 @end           | bcc.w end             | end.
    4267                | clr.w -(sp)           | Make room for a Boolean.
    3F3C FFFF           | move.w #-1,-(sp)      | Ask for any kind of event,
    486D FF00           | pea -256(a5)          | to be written here,
    2F3C 0000 0006      | move.l #6,-(sp)       | within a tenth of a second,
    42A7                | clr.l -(sp)           | and for none when the mouse moves.
    A860                | _WaitNextEvent        | Other programs run meanwhile.
    301F                | move.w (sp)+,d0       | Drop the Boolean, since no event is an event of kind 0.
    302D FF00           | move.w -256(a5),d0    | Take the event's kind.
    0C40 0017           | cmpi.w #23,d0         | A high-level event
    6700 @apple_event   | beq.w apple_event     | is taken for an Apple event.
    0C40 0001           | cmpi.w #1,d0          | A press of the mouse button
    6700 @click         | beq.w click           | may be in the menu bar.
    0C40 0003           | cmpi.w #3,d0          | All else but a key
    6600 @loop          | bne.w loop            | is ignored.
    082D 0000 FF0E      | btst #0,-242(a5)      | A key without Command
    6700 @loop          | beq.w loop            | is ignored too.
    42A7                | clr.l -(sp)           | Make room for a menu's ID and an item's number.
    3F2D FF04           | move.w -252(a5),-(sp) | The event's message ends with the character.
    A93E                | _MenuKey              | Find the item that has this key.
chosen:
    301F                | move.w (sp)+,d0       | Take the menu's ID,
    321F                | move.w (sp)+,d1       | and drop the item's number.
    0C40 0081           | cmpi.w #129,d0        | Unless it is the File menu, which has only Quit,
    6600 @loop          | bne.w loop            | go on.
end:
    {last}              | illegal, or _ExitToShell | Crash, or quit.
click:
    4267                | clr.w -(sp)           | Make room for a part of the screen.
    2F2D FF0A           | move.l -246(a5),-(sp) | Given where the click was,
    486D FEFC           | pea -260(a5)          | and a place for its window,
    A92C                | _FindWindow           | find what was clicked.
    301F                | move.w (sp)+,d0       | Take that.
    0C40 0001           | cmpi.w #1,d0          | Unless it is the menu bar,
    6600 @loop          | bne.w loop            | go on.
    42A7                | clr.l -(sp)           | Make room for a menu's ID and an item's number.
    2F2D FF0A           | move.l -246(a5),-(sp) | From where the click was,
    A93D                | _MenuSelect           | follow the pointer. This also serves the Application menu.
    6000 @chosen        | bra.w chosen          | See what was chosen.
apple_event:
    4267                | clr.w -(sp)           | Make room for an error code.
    486D FF00           | pea -256(a5)          | Given the event,
    303C 021B           | move.w #$021B,d0      | select AEProcessAppleEvent,
    A816                | _Pack8                | and call it. For 'quit', it calls the handler.
    301F                | move.w (sp)+,d0       | Drop the error code,
    6000 @loop          | bra.w loop            | and go on.
handler:
    42AD FEF8           | clr.l -264(a5)        | A handler must return, so it only makes the time to end come.
    205F                | movea.l (sp)+,a0      | Take the return address,
    4FEF 000C           | lea 12(sp),sp         | drop the three arguments,
    4257                | clr.w (sp)            | report no error,
    4ED0                | jmp (a0)              | and return.
apple:
    0114                | dc.b 1,$14            | A string begins with its length. This character is the apple.
file:
    0446 696C 6500      | dc.b 4,'File',0       | The zero keeps the next label even.
quit:
    0651 7569 742F 5100 | dc.b 6,'Quit/Q',0     | The item's key follows the slash.
"""

# CODE 0 gives the sizes above and below A5, and the jump table's size and place. The table's one entry is the
# program's start: offset 0 in CODE 1, then `move.w #1,-(sp)` and `_LoadSeg`.
_JUMP_TABLE = struct.pack(">4I4H", 40, 512, 8, 32, 0, 0x3F3C, 1, 0xA9F0)
# A segment begins with the offset of its first entry in the jump table, and the number of its entries.
_SEGMENT_HEADER = struct.pack(">2H", 0, 1)
# The program takes suspend, resume and Apple events, runs in the background, is 32-bit clean, and wants 512K.
_SIZE = struct.pack(">H2I", 0x58C0, 512 * 1024, 512 * 1024)


def crashing_program() -> ClassicFile:
    """Return the application that executes an illegal instruction when it is told to quit."""
    return _application(_ILLEGAL, "mrgC")


def quitting_program() -> ClassicFile:
    """Return the application that quits when it is told to."""
    return _application(_EXIT_TO_SHELL, "mrgQ")


def _application(last_instruction: str, creator: str) -> ClassicFile:
    code = _SEGMENT_HEADER + _assemble(_LISTING.format(last=last_instruction))
    resources = {b"CODE": {0: _JUMP_TABLE, 1: code}, b"SIZE": {-1: _SIZE}}
    return ClassicFile(b"", resource_fork(resources), "APPL", creator)


def _assemble(listing: str) -> bytes:
    words: list[str] = []
    labels = {}
    for line in listing.splitlines():
        if line.endswith(":") and "|" not in line:
            labels[f"@{line[:-1]}"] = len(words)
        else:
            words += line.partition("|")[0].split()
    return b"".join(
        struct.pack(">h", 2 * (labels[word] - index)) if word in labels else bytes.fromhex(word)
        for index, word in enumerate(words)
    )


def resource_fork(resources: Mapping[bytes, Mapping[int, bytes]]) -> bytes:
    """Return a fork that holds these resources, which are given by type and then by ID. They have no names."""
    data = references = b""
    types = struct.pack(">h", len(resources) - 1)
    for kind, numbered in resources.items():
        types += struct.pack(">4sHH", kind, len(numbered) - 1, 2 + 8 * len(resources) + len(references))
        for number, content in numbered.items():
            references += struct.pack(">hhI4x", number, _NO_NAME, len(data))
            data += struct.pack(">I", len(content)) + content
    map_size = _MAP_HEADER_SIZE + len(types) + len(references)
    header = struct.pack(">4I", _DATA_AT, _DATA_AT + len(data), len(data), map_size)
    map_header = header + struct.pack(">8xHH", _MAP_HEADER_SIZE, map_size)
    return header.ljust(_DATA_AT, b"\0") + data + map_header + types + references


if __name__ == "__main__":
    crashing_program().save(CRASHES)
    quitting_program().save(QUITS)
