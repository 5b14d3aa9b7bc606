"""Which names HFS can hold, and the order in which it keeps them."""

from macrig.base.errors import InputError

# ruff: noqa: RUF001 (these are MacRoman's own characters)
_ASCENDING = (
    " !\"“”«»#$%&'‘’()*+,-./0123456789:;<=>?@AÀÄÃÅÆ`áâªBCÇDEÉèêëFGHIíìîïJKLMNÑOÖÕØŒóòôºPQRSßTUÜúùûVWXYÿZ"
    "[\\]^_{|}~\x7f†°¢£§•¶®©™´¨≠∞±≤≥¥µ∂∑∏π∫Ω¿¡¬√ƒ≈∆…–—÷◊Ÿ⁄€‹›ﬁﬂ‡·‚„‰ÂÊÁËÈÍÎÏÌÓÔ\uf8ffÒÚÛÙıˆ˜¯˘˙˚¸˝˛ˇ"
)


def _rank(character: str) -> int:
    """Return a character's place in HFS's order. An unlisted letter counts as its capital."""
    if character < " ":
        return ord(character)
    return 32 + _ASCENDING.index(
        character if character in _ASCENDING else character.upper().replace("\xa0", " ")
    )


_RANKS = bytes(map(_rank, bytes(range(256)).decode("mac_roman")))


def sort_key(name: str) -> bytes:
    """Return the key by which HFS sorts a name. Names with equal keys are the same name to HFS."""
    return name.encode("mac_roman").translate(_RANKS)


def check_name(name: str, path: str, longest: int = 31) -> None:
    try:
        length = len(name.encode("mac_roman"))
    except UnicodeEncodeError as error:
        raise InputError(
            f"{path!r} has {name[error.start]!r} in it, and macrig writes only MacRoman names. Rename it."
        ) from None
    if not 1 <= length <= longest or ":" in name:
        raise InputError(
            f"{path!r} cannot go on an HFS disk: a name is 1 to {longest} characters, with no colon."
        )
