"""How HFS+ spells names, and the order in which it keeps them (Apple's Technical Note 1150)."""

import re
import unicodedata

# HFS+ leaves these characters whole, though Unicode can take some of them apart. MacRoman's ≠ is one.
_DECOMPOSABLE = re.compile("[^\u2000-\u2fff\uf900-\ufaff\U0002f800-\U0002faff]+")
# Apple's folding was fixed at Unicode 2.0. Capitals outside these ranges got their small letters later.
_CAPITALS = (
    *((0x41, 0x1A5), (0x1A7, 0x1F2), (0x391, 0x3A9), (0x3E2, 0x3EE), (0x402, 0x480), (0x490, 0x4BE)),
    *((0x4C3, 0x4C3), (0x4C7, 0x4C7), (0x4CB, 0x4CB), (0x531, 0x556), (0x2160, 0x216F), (0xFF21, 0xFF3A)),
)
_GEORGIAN_CAPITALS = range(0x10A0, 0x10C6)
_IGNORED = (*range(0x200C, 0x2010), *range(0x202A, 0x202F), *range(0x206A, 0x2070), 0xFEFF)
_FOLDED: dict[int, int | None] = {
    **{
        code: ord(chr(code).lower())
        for first, last in _CAPITALS
        for code in range(first, last + 1)
        if unicodedata.is_normalized("NFD", chr(code))
    },
    **{code: code + 0x30 for code in _GEORGIAN_CAPITALS},
    **dict.fromkeys(_IGNORED),
    0: 0xFFFF,
}


def stored_name(name: str) -> bytes:
    """Return the name as a catalog holds it: in UTF-16, with each accent after its letter."""
    decomposed = _DECOMPOSABLE.sub(lambda run: unicodedata.ucd_3_2_0.normalize("NFD", run[0]), name)
    return decomposed.encode("utf-16-be", "surrogatepass")


def sort_key(stored: bytes) -> bytes:
    """Return the key by which a stored name sorts. Names with the same key are the same name to HFS+."""
    return stored.decode("utf-16-be", "surrogatepass").translate(_FOLDED).encode("utf-16-be", "surrogatepass")
