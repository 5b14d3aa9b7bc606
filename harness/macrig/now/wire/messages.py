"""Control messages.

The guest does not parse JSON. It looks for the first `"key"` anywhere in a frame, unescapes only
text fields, and discards a long frame without a word. `encode_message` writes for that reader.
"""

import json
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from macrig import __version__
from macrig.base.request_errors import Refused
from macrig.now.wire.errors import ProtocolError, Unsendable

Message = dict[str, Any]
T = TypeVar("T")

CONTRACT = 2
CHUNK = 8192
MAX_CONTROL = 4096
MAX_PATH = 223
MAX_FIELD_TEXT = 255
"""The most characters that `textset` writes and `textget` reads."""
_PATH_KEYS = ("path", "toPath")
_TEXT_KEYS = (*_PATH_KEYS, "name", "trashedAs", "target", "source", "reason", "text")


def encode_message(message: Mapping[str, Any]) -> bytes:
    """The payload of a control frame. None values are left out. Raises `Unsendable`."""
    keys = list(_keys(message))
    is_command = message.get("type") == "command.request"
    if len(set(keys)) != len(keys) or (is_command and "line" in (message.get("args") or ())):
        raise Unsendable(
            "The guest cannot see nesting, so no argument may be named like a message's own key."
        )
    text = _encode_object(message, set(keys), set(_TEXT_KEYS) - ({"name"} if is_command else set()))
    for key in keys:
        if text.find(f'"{key}"') != text.find(f'"{key}":'):
            raise Unsendable(f"A value in this message would hide its key {key!r} from the guest.")
    if len(text) > MAX_CONTROL:
        raise Unsendable(f"The message has {len(text)} bytes, and the guest reads at most {MAX_CONTROL}.")
    return text.encode("ascii")


def _keys(message: Mapping[str, Any]) -> Iterator[str]:
    for key, value in message.items():
        if value is not None:
            yield key
        if isinstance(value, Mapping):
            yield from _keys(value)


def _encode_object(members: Mapping[str, Any], keys: set[str], text_keys: set[str]) -> str:
    def place(key: str) -> tuple[bool, bool, bool]:
        # A token cannot be escaped, so one that spells a key goes after that key.
        spells_key = key not in text_keys and isinstance(members[key], str) and members[key] in keys
        return key != "type", key != "id", spells_key

    def encode(key: str) -> str:
        value = members[key]
        if isinstance(value, Mapping):
            return _encode_object(value, keys, text_keys)
        if not isinstance(value, str):
            return json.dumps(value)
        return _encode_text(key, value, keys) if key in text_keys else _encode_token(key, value)

    present = sorted((key for key in members if members[key] is not None), key=place)
    return "{" + ",".join(f'"{key}":{encode(key)}' for key in present) + "}"


def _encode_token(key: str, value: str) -> str:
    if not (value.isascii() and value.isprintable()) or '"' in value or "\\" in value:
        raise Unsendable(f"{key} must be plain ASCII with no quotation mark or backslash, not {value!r}.")
    return f'"{value}"'


def _encode_text(key: str, value: str, keys: set[str]) -> str:
    value = unicodedata.normalize("NFC", value)
    try:
        size = len(value.encode("mac_roman"))
    except UnicodeEncodeError as error:
        raise Unsendable(f"{key} holds {value[error.start]!r}, which MacRoman does not have.") from None
    if key in _PATH_KEYS and size > MAX_PATH:
        raise Unsendable(f"{key} has {size} bytes, and the guest would cut it at {MAX_PATH}.")
    # Even an escaped quotation mark could open something that the guest takes for a key.
    letters = [c if " " <= c <= "~" and c not in '"\\' else f"\\u{ord(c):04x}" for c in value]
    if value in keys:
        letters[0] = f"\\u{ord(value[0]):04x}"
    return '"' + "".join(letters) + '"'


def decode_object(payload: bytes) -> Message:
    """One JSON object. The NOW Extension writes raw MacRoman where the application writes ASCII."""
    try:
        text = payload.decode()
    except UnicodeDecodeError:
        text = payload.decode("mac_roman")
    try:
        value = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise ProtocolError(f"The guest sent {text[:60]!r} where a JSON object belongs.")
    return value


def decode_message(payload: bytes) -> Message:
    message = decode_object(payload)
    required(message, "type", str)
    return message


def optional(source: Mapping[str, Any], key: str, kind: type[T]) -> T | None:
    """A field from the guest, which must be of this kind if it is there."""
    value = source.get(key)
    if value is None or type(value) is kind:
        return value
    raise ProtocolError(f"The guest's {key!r} is {str(value)[:40]!r}, which is not of type {kind.__name__}.")


def required(source: Mapping[str, Any], key: str, kind: type[T]) -> T:
    value = optional(source, key, kind)
    if value is None:
        raise ProtocolError(f"The guest left out {key!r}.")
    return value


def objects(source: Mapping[str, Any], key: str) -> list[Message]:
    """A list of objects from the guest; empty if it is absent."""
    values = optional(source, key, list) or []
    if not all(isinstance(value, dict) for value in values):
        raise ProtocolError(f"The guest's {key!r} is not a list of objects.")
    return values


def host_hello() -> Message:
    return {
        "type": "hello",
        "contract": CONTRACT,
        "side": "host",
        "version": __version__,
        "name": "macrig",
        "chunk": CHUNK,
    }


@dataclass(frozen=True)
class Hello:
    """A guest's first message."""

    contract: int | None
    version: str
    role: str | None = None
    name: str | None = None
    os: str | None = None
    build: str | None = None
    agent: str | None = None
    """What the guest's owner allows: `full`, `read-only` or `disabled`."""
    extension_build: str | None = None
    machine_id: int | None = None
    machine_model: str | None = None

    @property
    def resident(self) -> bool:
        """Whether this is the NOW Extension's second connection, which only pings."""
        return self.role == "resident"

    @classmethod
    def parse(cls, message: Mapping[str, Any]) -> Self:
        if message.get("type") != "hello" or message.get("side") != "guest":
            raise ProtocolError("The first message is not a guest's hello.")
        machine = optional(message, "machine", dict) or {}
        return cls(
            contract=optional(message, "contract", int),
            version=required(message, "version", str),
            role=optional(message, "role", str),
            name=optional(message, "name", str),
            os=optional(message, "os", str),
            build=optional(message, "build", str),
            agent=optional(message, "agent", str),
            extension_build=optional(message, "extensionBuild", str),
            machine_id=optional(machine, "id", int),
            machine_model=optional(machine, "model", str),
        )


@dataclass(frozen=True)
class CommandResult:
    """A command that succeeded."""

    rows: tuple[tuple[str, str], ...]
    """Label and value pairs. Labels can repeat."""
    details: Message
    """The output of the few commands, such as `mirror`, that give an object instead of rows."""

    def get(self, label: str) -> str | None:
        return next((value for name, value in self.rows if name == label), None)

    @classmethod
    def parse(cls, reply: Mapping[str, Any]) -> Self:
        """Parse a command's reply. Raises `Refused` if the guest refused the command."""
        output = next(iter((optional(reply, "output", dict) or {}).values()), None)
        listed = output if isinstance(output, list) else []
        if not all(isinstance(row, list) and len(row) == 2 for row in listed):
            raise ProtocolError("The guest's output is not a list of label and value pairs.")
        rows = tuple((str(label), str(value)) for label, value in listed)
        if reply.get("ok") is not True:
            raise refusal(reply, rows)
        return cls(rows, output if isinstance(output, dict) else {})


def refusal(reply: Mapping[str, Any], rows: tuple[tuple[str, str], ...] = ()) -> Refused:
    """Build the error for a refusal, from any of the kinds of message that can carry one."""
    error = optional(reply, "error", dict) or reply
    reason = error.get("message") or error.get("reason") or "The guest gave no reason."
    return Refused("", str(error.get("code") or "refused"), str(reason), rows)
