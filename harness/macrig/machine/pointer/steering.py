"""Choosing each move of a relative mouse whose gain is unknown, and changes with its speed."""

from collections import deque

from macrig.machine.geometry import Point

# One USB report holds up to 127. A move that fits in one is either wholly seen or not at all.
_LONGEST = 127
# Mac OS 9 was measured to move the pointer from 0.6 to 1.6 times as far as the mouse, by the mouse's speed.
_GAIN_AT_REST, _FULL_SPEED = 0.6, 100
_LEAST_RATIO, _MOST_RATIO = 0.1, 20
_REMEMBERED = 12


class Steering:
    def __init__(self) -> None:
        self._seen: deque[tuple[int, float]] = deque(maxlen=_REMEMBERED)
        """The length of each recent move, and how many times further than expected it went."""
        self._speed = 0

    def start(self) -> None:
        """Note that the mouse has been at rest."""
        self._speed = 0

    def move(self, here: Point, target: Point) -> Point:
        """How far to move the mouse next."""
        distance, length = here.distance(target), 1
        for _ in range(4):  # The gain depends on the length, so each round comes nearer.
            length = min(max(round(distance / (self._expected(length) * self._ratio(length))), 1), _LONGEST)
        return Point(*(round((to - at) * length / distance) for at, to in zip(here, target, strict=True)))

    def learn(self, move: Point, before: Point, after: Point) -> None:
        length = move.distance(Point(0, 0))
        ratio = before.distance(after) / length / self._expected(length)
        self._seen.append((length, min(max(ratio, _LEAST_RATIO), _MOST_RATIO)))
        self._speed = self._speed // 2 + length

    def _expected(self, length: int) -> float:
        return _GAIN_AT_REST + min((self._speed + length) / _FULL_SPEED, 1)

    def _ratio(self, length: int) -> float:
        """How this guest differs from Mac OS 9's usual gain. Recent moves of a like length count most."""
        weights = [
            (1.3**age * (min(length, other) / max(length, other)) ** 2, ratio)
            for age, (other, ratio) in enumerate(self._seen)
        ]
        total = sum(weight for weight, _ in weights)
        return sum(weight * ratio for weight, ratio in weights) / total if weights else 1
