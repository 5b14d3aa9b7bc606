"""Which candidate to try next. Candidates are numbered oldest first, and commits may branch and merge."""

from collections.abc import Sequence


class Search:
    """The first candidate is taken to be good, and the last to be bad."""

    def __init__(self, parents: Sequence[Sequence[int]]) -> None:
        """`parents` lists, for each candidate, the earlier ones that it directly follows."""
        self._histories: list[int] = []  # Bit masks: each candidate, and all that it follows.
        for number, earlier in enumerate(parents):
            history = 1 << number
            for parent in earlier:
                history |= self._histories[parent]
            self._histories.append(history)
        self._suspects = self._histories[-1] & ~1
        self._open = self._suspects & ~(1 << (len(parents) - 1))

    @property
    def suspects(self) -> list[int]:
        """The candidates that may be the first bad one."""
        return _numbers(self._suspects)

    def next(self) -> int | None:
        """The untried suspect that best halves the rest. None if trying no other would tell more."""
        whole = self._suspects.bit_count()

        def imbalance(number: int) -> int:
            return abs(2 * (self._histories[number] & self._suspects).bit_count() - whole)

        return min(_numbers(self._open & self._suspects), key=imbalance, default=None)

    def learn(self, number: int, *, bad: bool | None) -> None:
        """Record a try's result. With `bad=None` the try told nothing, and the candidate stays a suspect."""
        self._open &= ~(1 << number)
        if bad is not None:
            self._suspects &= self._histories[number] if bad else ~self._histories[number]

    def follows(self, number: int, earlier: int) -> bool:
        return bool(self._histories[number] >> earlier & 1)


def _numbers(mask: int) -> list[int]:
    return [number for number, bit in enumerate(reversed(f"{mask:b}")) if bit == "1"]
