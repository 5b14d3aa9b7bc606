"""Choosing among several matches of a text or picture. macrig never guesses which match a test means."""

from collections.abc import Sequence
from typing import NoReturn, cast

from macrig.base.categories import Category
from macrig.base.errors import GuestError, InputError
from macrig.machine.geometry import Box

_MOST_LISTED = 8


class SeveralPlaces:
    """Stands in for the box of something that is in several places. Any use of its position raises an error."""

    def __init__(self, what: str, places: Sequence[Box]) -> None:
        self._what = what
        self._places = places

    def __repr__(self) -> str:
        return f"<{self._what} in {len(self._places)} places>"

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_") or not hasattr(Box, name):
            raise AttributeError(name)
        self._refuse()

    def __getitem__(self, index: int) -> NoReturn:
        self._refuse()

    def _refuse(self) -> NoReturn:
        raise ambiguous(
            self._what, self._places, "Choose one by giving nth= or region= where you look for it."
        )


def chosen(what: str, places: Sequence[Box], nth: int | None) -> Box | None:
    """Return match number `nth`, or else the only match. Return None if there is no such match yet."""
    if nth is not None:
        return places[nth] if -len(places) <= nth < len(places) else None
    if len(places) > 1:
        return cast(Box, SeveralPlaces(what, places))
    return places[0] if places else None


def check_nth(nth: int | None) -> None:
    if nth is not None and type(nth) is not int:
        raise InputError(f"nth is a whole number, such as 0 for the first or -1 for the last, not {nth!r}")


def ambiguous(what: str, places: Sequence[Box], remedy: str) -> GuestError:
    return GuestError(f"{what} is in {numbered(places)}. {remedy}", category=Category.AMBIGUOUS)


def numbered(places: Sequence[Box]) -> str:
    """Describe the matches for a message: their count, and the `nth` and box of each."""
    listed = [f"nth={number} at {tuple(box)}" for number, box in enumerate(places[:_MOST_LISTED])]
    more = ", and more" if len(places) > _MOST_LISTED else ""
    return f"{len(places)} place{'s' if len(places) > 1 else ''}: {', '.join(listed)}{more}"
