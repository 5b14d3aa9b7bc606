"""`machine.arguments`: which of its words could name a file, and which would give QEMU something unchecked."""

import re
from collections.abc import Iterator, Sequence

_DISK = "gives the guest a disk that the disk check would not see. Put it under [[disks]]."
_FOLDER = "gives the guest a folder that no receipt covers. Put it under [[disks]], as folder."
_HIDDEN = "changes the machine in a way that no receipt could describe. Leave it out."
_REFUSED = {
    **dict.fromkeys(
        ["drive", "blockdev", "hda", "hdb", "hdc", "hdd", "fda", "fdb", "sd", "mtdblock", "pflash"], _DISK
    ),
    **dict.fromkeys(["virtfs", "fsdev"], _FOLDER),
    **dict.fromkeys(["readconfig", "set", "add-fd", "snapshot", "loadvm", "incoming", "mem-path"], _HIDDEN),
}
_REFUSED_KEYS = {"tftp": _FOLDER, "smb": _FOLDER, "rootdir": _FOLDER, "mem-path": _HIDDEN}
# QEMU only writes to the files that these options name.
_OUTPUTS = (
    "D",
    "pidfile",
    "trace",
    "audiodev",
    "audio",
    "chardev",
    "serial",
    "parallel",
    "debugcon",
    "monitor",
)
_READ_ONLY = {"media=cdrom", "readonly=on"}


def refusal(arguments: Sequence[str]) -> str | None:
    """Return why these QEMU arguments cannot be used, or None if they can."""
    for option, parts in _options(arguments):
        keys = (part.partition("=")[0] for part in parts if "=" in part)
        reason = _REFUSED.get(option) or next(
            (_REFUSED_KEYS[key] for key in keys if key in _REFUSED_KEYS), None
        )
        if reason and not (_is_read_only_drive(option, parts) and reason == _DISK):
            return f"-{option} in machine.arguments {reason}"
    return None


def names_read(arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each option's values that could be the name of a file for QEMU to read, with the option."""
    for option, parts in _options(arguments):
        if option not in _OUTPUTS and not {"filter-dump", "qom-type=filter-dump"} & set(parts):
            yield option, ",".join(parts)  # Options such as -kernel take a comma as it is.
            yield from ((option, part.partition("=")[2] or part) for part in parts)


def clock_base(arguments: Sequence[str]) -> str:
    """What the clock chip shows at power-on: `utc`, `localtime`, or a date."""
    parts = [part for option, parts in _options(arguments) if option == "rtc" for part in parts]
    return ["utc", *(part.removeprefix("base=") for part in parts if part.startswith("base="))][-1]


def adds_ide_drive(arguments: Sequence[str]) -> bool:
    """Return whether the arguments may take a place on the IDE channels."""
    return any(
        option in ("cdrom", "drive") or "ide-" in ",".join(parts) for option, parts in _options(arguments)
    )


def _is_read_only_drive(option: str, parts: list[str]) -> bool:
    """Return whether the option adds a read-only drive from a plain file, which that file's digest fully describes."""
    files = [part for part in parts if part.startswith("file")]
    is_plain = all(re.fullmatch("file=[^:]*", part) for part in files)
    return option == "drive" and is_plain and not _READ_ONLY.isdisjoint(parts)


def _options(arguments: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Each option with the parts of its value, which is a list with commas, or JSON."""
    for word, value in zip(arguments, [*arguments[1:], ""], strict=False):
        if word.startswith("-"):
            if value.startswith("{"):
                parts = [f"{key}={text}" for key, text in re.findall(r'"([^"]*)"\s*:\s*"([^"]*)"', value)]
            else:
                parts = [part.replace(",,", ",") for part in re.findall("(?:,,|[^,])+", value)]
            yield word.lstrip("-"), [] if value.startswith("-") else parts
