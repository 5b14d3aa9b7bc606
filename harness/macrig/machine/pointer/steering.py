"""Choosing each move of a relative mouse whose gain is unknown, and changes with its speed."""

from macrig.machine.geometry import Point

# One USB report holds up to 127. A move that fits in one is either wholly seen or not at all.
_LONGEST = 100
# Each move is meant to fall a little short, since the next gain may be higher than the last.
_CAUTION = 1.2
_LEAST_GAIN, _MOST_GAIN = 0.1, 20


class Steering:
    def __init__(self) -> None:
        self._gain = 1.3

    def move(self, here: Point, target: Point) -> Point:
        """How far to move the mouse next."""
        scale = min(1 / (_CAUTION * self._gain), _LONGEST / here.distance(target))
        scale = max(scale, 1 / here.distance(target))
        return Point(round((target.x - here.x) * scale), round((target.y - here.y) * scale))

    def learn(self, move: Point, before: Point, after: Point) -> None:
        seen = before.distance(after) / move.distance(Point(0, 0))
        self._gain = min(max((self._gain + seen) / 2, _LEAST_GAIN), _MOST_GAIN)
