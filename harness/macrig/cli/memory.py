"""`macrig memory`: what macrig sees in a saved copy of a Mac's memory."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from macrig.base.errors import ExitStatus
from macrig.base.text import one_line
from macrig.toolbox.capture import open_memory
from macrig.toolbox.records.low_memory import roots_of
from macrig.toolbox.records.programs import read_program
from macrig.ui.model import AppView, Element

app = typer.Typer(help="Read a Mac's saved memory as a test would.", no_args_is_help=True)


@app.command()
def read(
    file: Annotated[
        Path,
        typer.Argument(
            help="A capture that `image qualify` saved, or logical memory from address 0, plain or gzipped."
        ),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Print the visible windows, controls and menus of the program that was running."""
    with open_memory(file) as (page, read_memory):
        program, _ = read_program(read_memory, roots_of(page), front=True)
    print(json.dumps(_as_json(program)) if as_json else "\n".join(map(one_line, _lines(program))))
    for place, reason in _unread_parts(program):
        print(one_line(f"macrig: {place}: {reason}"), file=sys.stderr)
    if program.unread or program.menus_unread or any(window.unread for window in program.windows):
        raise typer.Exit(ExitStatus.COULD_NOT_TELL)


def _as_json(program: AppView) -> dict[str, Any]:
    def fields(element: Element, *names: str) -> dict[str, Any]:
        return {name: getattr(element, name) for name in names}

    windows = [
        fields(window, "title", "box", "text")
        | {"controls": [fields(each, "kind", "title", "box", "enabled", "value") for each in window.elements]}
        for window in program.windows
    ]
    menus = [
        {"title": menu.title, "items": [fields(item, "title", "enabled", "checked") for item in menu.items]}
        for menu in program.menus
    ]
    return {"application": program.name, "windows": windows, "menus": menus}


def _lines(program: AppView) -> Iterator[str]:
    yield f"application {program.name!r}"
    for window in program.windows:
        yield from _element_lines(window, "")
        for element in window.elements:
            yield from _element_lines(element, "  ")
    for menu in program.menus:
        yield f"menu {menu.title!r}"
        for item in menu.items:
            yield from _element_lines(item, "  ")


def _element_lines(element: Element, indent: str) -> Iterator[str]:
    has_range = element.kind in ("scroll bar", "control") and element.span
    facts = [
        f"{indent}{element}" + (f" at {tuple(element.box)}" if element.box else ""),
        "" if element.enabled else "disabled",
        "checked" if element.checked else "",
        "focused" if element.focused else "",
        f"command-{element.shortcut}" if element.shortcut else "",
        "value {} of {} to {}".format(element.value, *element.span or ()) if has_range else "",
    ]
    yield ", ".join(filter(None, facts))
    for choice in element.choices:
        yield from _element_lines(choice, indent + "  ")


def _unread_parts(program: AppView) -> list[tuple[str, str]]:
    parts = [(program.name, program.unread), (program.name, program.menus_unread)]
    for window in program.windows:
        parts += [(str(window), window.unread), (str(window), window.text_doubt)]
        parts += [(f"{element} in {window}", element.choices_unread) for element in window.elements]
    for menu in program.menus:
        parts.append((f"menu {menu.title!r}", menu.unread))
        parts += [(str(item), item.choices_unread) for item in menu.items]
    return [(place, reason) for place, reason in parts if reason]
