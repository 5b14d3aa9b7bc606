"""Recognising Quit and Shut Down in any language: by key or by place where that serves, and else by title."""

import re

from macrig.ui.model import AppView, Element, MenuView
from macrig.ui.titles import matches

_QUIT = re.compile(r"(?i)^\W*(quit|exit|beenden|quitter|salir|esci|avsluta|afslut|avslutt|lopeta|sair)\b")
_CANCEL = re.compile(r"(?i)(cancel|abbrechen|annuler|cancelar|annulla|annuleer|avbryt|annuller|kumoa)")
_SHUT_DOWN = re.compile("(?i)shut down")
_FINDER_MENUS = 6  # Apple, File, Edit, View, Special and Help. Mac OS 9.1 adds Window.


def is_quit(element: Element) -> bool:
    """Return whether a menu item or a button ends its program."""
    return element.shortcut.upper() == "Q" or bool(_QUIT.match(element.title))


def is_cancel(element: Element) -> bool:
    return element.kind != "menu item" and bool(_CANCEL.fullmatch(element.title))


def turns_off(finder: AppView, menu: MenuView, item: Element) -> bool:
    """Return whether an item of the Finder's is Shut Down, or Restart just above it. Both end every program."""
    if item.title.strip() in ("Shut Down", "Restart"):
        return True
    last = shut_down_item(menu) if menu == special_menu(finder) else None
    return bool(last and last.number and item.number in (last.number, last.number - 1))


def special_menu(finder: AppView) -> MenuView | None:
    """Return the Finder's Special menu, which is the one before Help."""
    titled = [menu for menu in finder.menus if menu.title.isprintable()]
    by_place = titled[-2] if len(titled) >= _FINDER_MENUS else None
    return next((menu for menu in titled if matches("Special", menu.title)), by_place)


def shut_down_item(special: MenuView) -> Element | None:
    """Return Shut Down. It is the last item, but for Logout, which has a key."""
    named = [item for item in special.items if matches(_SHUT_DOWN, item.title)]
    if special.unread and not named:  # A back end may be able to read a menu only once it has opened it.
        return Element("menu item", "Shut Down")
    return next(reversed(named or [item for item in special.items if not item.shortcut]), None)
