"""The keyboard and mouse of the reference guest's native build. Keys have their USB numbers."""

import string

MODIFIERS = {"control": 1, "shift": 2, "option": 4, "command": 8}
_NAMED = ["return", "escape", "delete", "tab", " ", *"-=[]\\#;'`,./", "caps"]
KEYS = {name: 4 + index for index, name in enumerate([*string.ascii_lowercase, *"1234567890", *_NAMED])}
KEYS |= {"help": 0x49, "home": 0x4A, "forward": 0x4C, "end": 0x4D, "right": 0x4F, "left": 0x50, "down": 0x51}
KEYS |= {"up": 0x52, "clear": 0x53, "enter": 0x58, "keypad7": 0x5F, "f1": 0x3A, "f15": 0x6A}


class Hands:
    """Each act leaves the guest time to finish what it began, unless it is told not to."""

    def __init__(self, guest):
        self.guest, self.at = guest, (15, 15)

    def keys(self, *chords, wait=0.1):
        """Presses each chord, such as "command+shift+up", with no time between them."""
        for chord in chords:
            *held, key = chord.split("+")
            self.guest.report_keys(sum(MODIFIERS[name] for name in held), KEYS[key])
            self.guest.report_keys(0)
        self.guest.run(0)
        self.guest.sleep(wait)

    def move(self, x, y, pressed=False):
        self.at = x, y
        self.guest.report_mouse(x, y, pressed)
        self.guest.sleep(0.02)

    def press(self, x, y):
        self.move(x, y)
        self.move(x, y, pressed=True)

    def release(self):
        self.move(*self.at)
        self.guest.sleep(0.05)

    def click(self, x, y, holding=None):
        self.guest.report_keys(MODIFIERS.get(holding, 0))
        self.press(x, y)
        self.release()
        self.guest.report_keys(0)

    def drag(self, start, *places):
        self.press(*start)
        for place in places:
            self.move(*place, pressed=True)
        self.release()
