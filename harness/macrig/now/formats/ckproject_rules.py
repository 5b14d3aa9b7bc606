"""What the NOW guest and the NOW app each refuse in a `Project.ckp`.

They have separate parsers that disagree in both directions, and a project needs to satisfy both.
"""

import codecs
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

Reader = Literal["guest", "app"]
GUEST: tuple[Reader, ...] = ("guest",)
APP: tuple[Reader, ...] = ("app",)
BOTH = GUEST + APP

HEADER = "CKPROJECT 1"
MAX_BYTES = 128 * 1024
FILE_INFO = re.compile(r"(?P<type>[ -{}~]{4})\|(?P<creator>[ -{}~]{4})\|(?P<flags>[0-9a-f]{4})\|(?P<path>.+)")
ACTION_KINDS = ("compile", "link", "rez", "copy", "stage", "metadata")
REQUIRED = ("id", "name", "target", "configuration", "toolchain", "product", "type", "creator", "file")
TEST_PLAN = ("test-action", "test-assertion", "test-timeout", "test-artifacts")
# How many records a key may have, and who refuses more.
_MOST = {
    **dict.fromkeys(("id", "name", "configuration", "type", "creator", *TEST_PLAN), (1, BOTH)),
    **dict.fromkeys(("target", "toolchain", "product"), (1, GUEST)),
    "file": (64, GUEST),
    "build-action": (32, GUEST),
}


@dataclass(frozen=True)
class Objection:
    line: int | None
    """Counted from 1. None when the cause is the file as a whole."""
    cause: str
    refused_by: tuple[Reader, ...]

    def __str__(self) -> str:
        where = f"line {self.line}: " if self.line else ""
        return f"{where}{self.cause} (refused by the {' and the '.join(self.refused_by)})"


class _Record(NamedTuple):
    line: int
    key: str
    value: str


_Causes = Iterator[tuple[str, tuple[Reader, ...]]]


def split_lines(data: bytes) -> list[bytes]:
    return re.split(rb"\r\n|\r|\n", data)


def objections(data: bytes) -> list[Objection]:
    """Every reason why either reader would refuse this file. Empty when both accept it."""
    if len(data) >= MAX_BYTES:
        readers = BOTH if len(data) > MAX_BYTES else GUEST
        return [Objection(None, "the file must be smaller than 128 KiB", readers)]
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return [Objection(1, "the file is UTF-16; save it as UTF-8 without a byte-order mark", BOTH)]
    first, *lines = split_lines(data.removeprefix(codecs.BOM_UTF8))
    if first != HEADER.encode():
        return [Objection(1, f"the first line must be exactly {HEADER!r}{_unseen(first)}", BOTH)]
    found = []
    if data.startswith(codecs.BOM_UTF8):
        found.append(Objection(1, "the file begins with a byte-order mark; save it without one", GUEST))
    records = []
    for number, line in enumerate(lines, start=2):
        found += [Objection(number, *cause) for cause in _line_causes(line)]
        key, equals, value = line.decode(errors="surrogateescape").partition("=")
        if key and equals:
            records.append(_Record(number, key, value))
            found += [Objection(number, cause + _unseen(line), by) for cause, by in _value_causes(key, value)]
    found += [*_count_objections(records), *_cross_objections(records)]
    return sorted(found, key=lambda objection: objection.line or len(lines) + 2)


def path_problem(path: str) -> str | None:
    """Why the app refuses this project-relative path, if it does."""
    if "\\" in path or "\0" in path:
        return "has a backslash or NUL"
    if any(not part or part.startswith(".") for part in path.split("/")):
        return "must be relative, with no empty or dot-led component"
    return None


def _unseen(line: bytes) -> str:
    return "; the white space at the end of the line counts" if line != line.rstrip() else ""


def _line_causes(line: bytes) -> _Causes:
    try:
        line.decode()
    except UnicodeDecodeError:
        yield "the line is not UTF-8; save the file as UTF-8", APP
    if len(line) > 1024:
        yield f"the line has {len(line)} bytes, and the limit is 1024", GUEST
    if b"\0" in line:
        yield "the line holds a NUL byte", APP if b"\0" in line.partition(b"=")[2] else GUEST
    if line and line.find(b"=") < 1:
        yield "the line is not key=value (there are no comments, and a blank line must be empty)", BOTH


def _value_causes(key: str, value: str) -> _Causes:
    if len(value) > 4096:
        yield "the value has more than 4096 characters", APP
    if not value:
        tolerated = key in ("target", "toolchain") or key not in _RULES
        yield f"{key!r} has no value", GUEST if tolerated else BOTH
    elif key in _RULES:
        yield from ((f"{key} {cause}", readers) for cause, readers in _RULES[key](value))


def _size(value: str) -> int:
    return len(value.encode(errors="surrogateescape"))


def _matching(pattern: str, cause: str, readers: tuple[Reader, ...]) -> Callable[[str], _Causes]:
    def rule(value: str) -> _Causes:
        if not re.fullmatch(pattern, value):
            yield cause, readers

    return rule


def _name(value: str) -> _Causes:
    if _size(value) > 64:
        yield f"has {_size(value)} bytes, and the limit is 64", BOTH if len(value) > 64 else GUEST


def _code(value: str) -> _Causes:
    if not re.fullmatch("[ -~]{4}", value):
        yield "must be exactly four printable ASCII characters", BOTH
    elif re.search("['\"]", value):
        yield "must not hold a quotation mark", GUEST


def _app_path(value: str) -> _Causes:
    if problem := path_problem(value):
        yield f"path {problem}", APP


def _path(value: str) -> _Causes:
    if problem := path_problem(value):
        yield f"path {problem}", BOTH
    elif re.search("[:\x01-\x1f]", value):
        yield "path has a colon or a control character; separate folders with /", GUEST
    elif _size(value) > 255:
        yield f"path has {_size(value)} bytes, and the limit is 255", GUEST


def _source(value: str) -> _Causes:
    yield from _path(value)
    if value.split("/")[0] == "Build":
        yield "must not be under Build, which is for what the build makes", BOTH


def _action(value: str) -> _Causes:
    kind, *operands = value.split("|")
    if len(operands) != 2:
        yield "must be kind|input|output", BOTH
        return
    if kind not in ACTION_KINDS:
        yield f"kind must be one of {', '.join(ACTION_KINDS)}", GUEST
    for operand in operands:
        yield from ((cause, GUEST) for cause, _ in _path(operand))
        if '"' in operand:
            yield "path must not hold a double quotation mark", GUEST


def _timeout(value: str) -> _Causes:
    # The guest reads it with strtol, which skips leading white space.
    match = re.fullmatch(r"([ \t\v\f]*)\+?0*([1-9]|[1-5][0-9]|60)", value)
    if not match or match[1]:
        yield "must be a whole number from 1 to 60, with no spaces", APP if match else BOTH


def _file_info(value: str) -> _Causes:
    if not FILE_INFO.fullmatch(value):
        yield "must be TYPE|CREA|hhhh|path, with four lower-case hex digits of flags", APP


_token = _matching("[A-Za-z0-9_-]{1,63}", "must be at most 63 letters, digits, - or _", GUEST)
_RULES: dict[str, Callable[[str], _Causes]] = {
    "id": _matching("[0-9a-f]{32}", "must be 32 lower-case hex digits", BOTH),
    "name": _name,
    "target": _token,
    "configuration": _token,
    "toolchain": _matching(
        "[A-Za-z0-9_-]{1,39}@[A-Za-z0-9_.-]{1,31}", "must be id@version, as the guest reports them", GUEST
    ),
    "product": _path,
    "type": _code,
    "creator": _code,
    "file": _source,
    "file-info": _file_info,
    "entry": _app_path,
    "include": _app_path,
    "build-action": _action,
    "test-action": _matching("launch", "must be launch", BOTH),
    "test-assertion": _matching("process-identity", "must be process-identity", BOTH),
    "test-timeout": _timeout,
    "test-artifacts": _matching("never|on-failure|always", "must be never, on-failure or always", BOTH),
}


def _count_objections(records: list[_Record]) -> Iterator[Objection]:
    for key, (most, readers) in _MOST.items():
        lines = [record.line for record in records if record.key == key]
        if len(lines) > most:
            yield Objection(
                lines[most], f"there are {len(lines)} {key} records, and the limit is {most}", readers
            )
    filled = {record.key for record in records if record.value}
    for key in REQUIRED:
        if key not in filled:
            yield Objection(None, f"the {key} record is missing", BOTH)
    plan = [record for record in records if record.key in TEST_PLAN]
    if plan and (missing := [key for key in TEST_PLAN if key not in filled]):
        yield Objection(
            plan[0].line, f"the test plan lacks {', '.join(missing)}; give all four or none", BOTH
        )


def _cross_objections(records: list[_Record]) -> Iterator[Objection]:
    declared = {record.value for record in records if record.key == "file"}
    debug = any(record[1:] == ("configuration", "debug") for record in records)
    described = set()
    for line, key, value in records:
        if key == "file-info" and (match := FILE_INFO.fullmatch(value)):
            if match["path"] not in declared:
                yield Objection(
                    line, f"file-info names {match['path']!r}, which no file record declares", APP
                )
            elif match["path"] in described:
                yield Objection(line, f"{match['path']!r} has a second file-info record", APP)
            described.add(match["path"])
        linked = key == "build-action" and value.startswith("link|")
        if debug and linked and _size(re.split("[/|]", value)[-1]) > 25:
            cause = "a debug link output's name may have 25 bytes, to leave room for .xcoff in an HFS name"
            yield Objection(line, cause, BOTH)
