"""Reading and acting on one application of a guest, over a bare connection."""

from macrig import ClassicFile


def forth_application(source, creator="TEST"):
    return ClassicFile(f"\\ A test's program.\n{source}\n".encode("mac_roman"), b"", "APPL", creator)


class Application:
    """A running application. Each look waits until there is something to see."""

    def __init__(self, host, name):
        self.host, self.name = host, name
        self.serial = {"serialHi": 0, "serialLo": host.processes()[name]["psnLow"]}

    @classmethod
    def launch(cls, host, name):
        host.command("launch", target=name)
        return cls(host, name)

    def windows(self):
        return [window for window in self.host.scene()["windows"] if window["app"] == self.name]

    def titles(self):
        return [window["title"] for window in self.windows()]

    def window(self, title):
        """Once it is the front one."""
        return self.host.until(lambda: next((w for w in self.windows()[:1] if w["title"] == title), None))

    def item(self, window, title):
        return next(item for item in self.window(window)["dialogItems"] if item["title"] == title)

    def message(self):
        """The text of the alert or question in front."""
        items = self.window("")["dialogItems"]
        return next(item["title"] for item in items if item["semantic"].get("kind") == "staticText")

    def menu_item(self, menu_title, title):
        """The item, and the arguments that choose it."""
        bar = self.host.until(
            lambda: (bar := self.host.scene().get("menubar", {})).get("app") == self.name and bar
        )
        menu = next(menu for menu in bar["menus"] if menu["title"] == menu_title)
        item = next(item for item in menu["items"] if item["title"] == title)
        return item, {"menu": menu["id"], "item": item["index"], "titleLeft": menu["left"], **self.serial}

    def enabled(self, menu, title):
        return self.menu_item(menu, title)[0]["enabled"]

    def choose(self, menu, title):
        self.host.until(lambda: self.enabled(menu, title))
        self.host.command("menuact", **self.menu_item(menu, title)[1])

    def press(self, window, title):
        item = self.host.until(lambda: (item := self.item(window, title))["enabled"] and item)
        self.host.command("ditemact", element=item["ref"], item=item["number"])

    def dismiss(self, window, title):
        """Press a button, and wait until its window has gone."""
        reference = self.window(window)["ref"]
        self.press(window, title)
        self.host.until(lambda: reference not in [window["ref"] for window in self.windows()])

    def text_reference(self, window):
        self.window(window)
        return self.host.command("elements", **self.serial)["processes"][0]["windows"][0]["text"]["ref"]

    def text(self, window):
        return self.host.command("textget", element=self.text_reference(window))["Text"]

    def fill(self, window, text):
        self.host.command("textset", element=self.text_reference(window), text=text)

    def type(self, text):
        for byte in text.encode("mac_roman"):
            self.host.command("key", char=byte)

    def open(self, path):
        self.host.command("aesend", event="odoc", path=f"Macintosh HD:{path}", **self.serial)

    def wait_for_exit(self):
        self.host.until(lambda: self.name not in self.host.processes())
