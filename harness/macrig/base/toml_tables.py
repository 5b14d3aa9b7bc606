"""Reading the TOML that users type into dataclasses, with errors that name the key and the fix."""

import dataclasses
import difflib
import tomllib
import types
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from macrig.base.errors import InputError

T = TypeVar("T")

MAX_BYTES = 1024 * 1024
_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}


def read_text(path: Path) -> str:
    """Read a small UTF-8 file, with or without a byte-order mark, and return its text with LF line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MiB. Is it the right file?")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def suggestion(typed: str, known: Iterable[str]) -> str:
    choices = sorted(known)
    if close := difflib.get_close_matches(typed.lower(), choices, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none."


def build(kind: type[T], table: object, where: str = "") -> T:
    """Make the dataclass `kind` from a table whose keys are its fields, or raise `InputError` naming the bad key."""
    if not isinstance(table, dict):
        raise InputError(f"{where} must be a table, written [{where}]")
    fields = {field.name: field for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    prefix = f"{where}." if where else ""
    for key in table:
        if key not in fields:
            raise InputError(f"{prefix}{key} is not a known key. {suggestion(key, fields)}")
    for name, field in fields.items():
        if name not in table and field.default is field.default_factory is dataclasses.MISSING:
            raise InputError(f"{prefix}{name} is missing. Add it.")
    hints = get_type_hints(kind)
    return kind(**{key: _convert(hints[key], value, prefix + key) for key, value in table.items()})


def _convert(kind: Any, value: object, where: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (types.UnionType, Union):
        return _convert(arguments[0], value, where)  # Always `X | None`, and TOML has no null.
    if origin is Literal:
        if value not in arguments:
            raise InputError(f"{where} cannot be {value!r}. {suggestion(str(value), arguments)}")
        return value
    if origin is tuple:
        if not isinstance(value, list):
            written = f"[[{where}]]" if dataclasses.is_dataclass(arguments[0]) else "in [ ]"
            raise InputError(f"{where} must be a list, written {written}")
        return tuple(_convert(arguments[0], item, f"{where}[{n}]") for n, item in enumerate(value, 1))
    if origin is dict:
        if not isinstance(value, dict):
            raise InputError(f"{where} must be a table, written [{where}]")
        return {key: _convert(arguments[1], item, f"{where}.{key}") for key, item in value.items()}
    if hasattr(kind, "parse"):  # A size or a date, which can be written in several ways.
        return kind.parse(value, where)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return build(kind, value, where)
    if kind is float and isinstance(value, int | float) and type(value) is not bool:
        if abs(value) < 1e15:  # False for inf and nan too.
            return float(value)
    elif type(value) is kind and not (isinstance(value, str) and "\0" in value):
        return value
    raise InputError(f"{where} must be {_WORDS[kind]}, not {value!r}")
