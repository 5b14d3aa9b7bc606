"""The rules of a starter pack's manifest, `now.development-starter-pack/1`."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

SCHEMA = "now.development-starter-pack/1"
_PROBE_ITEMS = {"ToolServer", "Tools:MrC"}
_LOCAL_PATH = re.compile(
    r"""
    (?:^|[\s"'(=]) (?: /\w[^\s/]{0,255}/ | ~\w{0,32}/ | [A-Za-z]:[\\/] | \\\\\w | (?i:file):/ )
    | ^/\w  # Unix and Windows
    | \bHD:\S | ^[A-Z][\w .-]{0,26} :[^\s:/\d][^:/]{0,30} :  # From the top of a Mac's volume
    """,
    re.VERBOSE,
)
_DIRECTORY_ID = r"(?:dir(?:ectory)?[ _-]?id|par_?id|v_?ref_?num|volume[ _-]?ref(?:erence)?(?:[ _-]?number)?)"
_DIRECTORY_ID_KEY = re.compile(f"{_DIRECTORY_ID}s?$", re.IGNORECASE)
_DIRECTORY_ID_TEXT = re.compile(rf"{_DIRECTORY_ID}\W{{0,3}}\d", re.IGNORECASE)


class Rule(NamedTuple):
    wanted: str
    accepts: Callable[[Any], object]


def _text(wanted: str, pattern: str) -> Rule:
    return Rule(wanted, lambda value: isinstance(value, str) and re.fullmatch(pattern, value, re.DOTALL))


def _is_text_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


_TEXT = _text("text in quotes", ".*")
_FILLED = _text("text in quotes, and not empty", ".+")
_SIZE = Rule("a whole number above 0, without quotes", lambda value: type(value) is int and 0 < value < 2**63)
# A list stands for one or more of its only item.
_SHAPE = {
    "schema": _text(f'"{SCHEMA}"', re.escape(SCHEMA)),
    "id": _FILLED,
    "version": _FILLED,
    "artifact": _text("the bare name of a file beside the manifest", r"[^./\\\0][^/\\\0]*"),
    "artifactBytes": _SIZE,
    "artifactSHA256": _text("64 lower-case hex digits", "[0-9a-f]{64}"),
    "platforms": [
        {
            "operatingSystem": _TEXT,
            "minimumVersion": _TEXT,
            "maximumVersion": _TEXT,
            "architectures": Rule('a list of text, such as ["powerpc"]', _is_text_list),
        }
    ],
    "components": [
        {
            "id": _FILLED,
            "version": _FILLED,
            "purpose": _TEXT,
            "installBytes": _SIZE,
            "license": {
                "name": _FILLED,
                "redistribution": _text('"allowed", "forbidden" or "unknown"', "allowed|forbidden|unknown"),
                "provenanceURL": _text("a URL, such as https://example.org/", r"[A-Za-z][A-Za-z0-9+.-]*:\S+"),
            },
            "qualification": {
                "probe": _text('"structural-1"', "structural-1"),
                "requiredItems": Rule(
                    '["ToolServer", "Tools:MrC"]',
                    lambda items: _is_text_list(items) and set(items) == _PROBE_ITEMS,
                ),
            },
        }
    ],
}


def manifest_problems(manifest: object) -> list[str]:
    """List what NOW would refuse in a manifest, and whatever ties it to one computer. The artifact is not read."""
    return [*_shape_problems(manifest, _SHAPE, ""), *_local_problems(manifest)]


def _shape_problems(value: Any, shape: Any, where: str) -> Iterator[str]:
    if isinstance(shape, Rule):
        if not shape.accepts(value):
            yield f"{where} must be {shape.wanted}, not {_shown(value)}"
    elif isinstance(shape, list):
        if not isinstance(value, list) or not value:
            yield f"{where} must be a list in [ ] with at least one entry"
            return
        for index, item in enumerate(value):
            yield from _shape_problems(item, shape[0], f"{where}[{index}]")
    elif not isinstance(value, dict):
        yield f"{where or 'the manifest'} must be an object in {{ }}"
    else:
        for key, inner in shape.items():
            place = f"{where}.{key}".removeprefix(".")
            if key in value:
                yield from _shape_problems(value[key], inner, place)
            else:
                near = next((typed for typed in value if _letters(typed) == _letters(key)), None)
                yield f"{place} is missing" + (f"; {near!r} must be spelled just so" if near else "")


def _local_problems(manifest: object) -> Iterator[str]:
    """Yield whatever ties the manifest to one computer, even under a key that NOW ignores."""
    waiting: list[tuple[str, object]] = [("", manifest)]
    while waiting:
        where, value = waiting.pop()
        if _DIRECTORY_ID_KEY.search(where[-40:]) or (
            isinstance(value, str) and _DIRECTORY_ID_TEXT.search(value)
        ):
            yield f"{where} holds a directory ID or volume number, which fits one Mac only; remove it"
        elif isinstance(value, str) and _LOCAL_PATH.search(value):
            yield f"{where} holds a path of one machine, {_shown(value)}; remove it"
        elif isinstance(value, dict):
            waiting += ((f"{where[:200]}.{key}".removeprefix("."), value[key]) for key in reversed(value))
        elif isinstance(value, list):
            waiting += reversed([(f"{where[:200]}[{index}]", item) for index, item in enumerate(value)])


def _letters(key: str) -> str:
    return re.sub(r"[\W_]", "", key).lower()


def _shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."
