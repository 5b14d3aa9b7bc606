"""A run's options: flags first, then `MACRIG_*` variables, then pytest's ini keys, then `[tool.macrig]`."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from macrig.base.errors import InputError
from macrig.base.toml_tables import build, read_toml
from macrig.userfiles.paths import as_path

KeepFilm = Literal["failed", "always", "never"]
"""Which tests keep the film of their screen."""
_TRUE, _FALSE = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


@dataclass(frozen=True)
class Options:
    image: str | None = None
    fault: str | None = None
    out: str | None = None
    cold: bool = False
    shard: str | None = None
    update_screens: bool = False
    film: KeepFilm = "failed"
    seed: int | None = None
    install: tuple[str, ...] = ()
    """Each is `FILE=GUEST:PATH`."""
    expect_build: str | None = None
    expect_resident: str | None = None
    host_url: str | None = None
    token_file: str | None = None
    wire_port: int | None = None
    commit: str | None = None
    sign_key: str | None = None

    @property
    def shard_numbers(self) -> tuple[int, int] | None:
        if self.shard is None:
            return None
        match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", self.shard.strip())
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise InputError(f"the shard {self.shard!r} must be I/N with I from 1 to N, such as 2/4")
        return int(match[1]), int(match[2])


def split_install(text: str) -> tuple[str, str]:
    file, _, to = text.rpartition("=")
    if not (file and to):
        example = "'build/NOW.bin=System Folder:Startup Items:New Old World'"
        raise InputError(f"cannot install {text!r}. Write the file, =, and its path in the guest: {example}")
    return file, to


def as_toml_gives(keywords: Mapping[str, object]) -> dict[str, object]:
    """Convert Python keywords to what TOML would give: paths become text, None is dropped, and files become a list."""
    table: dict[str, object] = {}
    for key, value in keywords.items():
        if key == "install" and isinstance(value, Mapping):
            value = [f"{file}={to}" for file, to in value.items()]
        if key in ("attach", "install", "run") and isinstance(value, str | Path):
            value = [value]
        if isinstance(value, list | tuple):
            table[key] = [str(item) if isinstance(item, Path) else item for item in value]
        elif value is not None:
            table[key] = str(value) if isinstance(value, Path) else value
    return table


def is_profile_path(image: str) -> bool:
    """Whether `image` is the path of a profile's file, and not a profile's name."""
    return image.lower().endswith(".toml") or "/" in image


def find_root(start: Path) -> Path:
    """The project's folder, for a command that is run somewhere inside it."""
    for folder in (start, *start.parents):
        if (folder / "pyproject.toml").is_file() or (folder / "vm-images").is_dir():
            return folder
    return start


def resolve_options(flags: Mapping[str, Any], ini: Mapping[str, Any], root: Path, here: Path) -> Options:
    """Merge every source of options. Paths in flags count from `here`, and those in a file from `root`."""
    variables = {field.name: os.environ.get(f"MACRIG_{field.name.upper()}") for field in fields(Options)}
    chosen = _anchored(_project_table(root), root)
    chosen |= _anchored(_parsed(ini, "macrig_{}"), root)
    chosen |= _anchored(_parsed(variables, "MACRIG_{}"), here)
    chosen |= _anchored(_parsed(flags, "--macrig-{}"), here)
    options = build(Options, chosen)
    options.shard_numbers  # noqa: B018 - refuses a bad shard before anything boots
    return options


def _project_table(root: Path) -> dict[str, Any]:
    path = root / "pyproject.toml"
    tools = read_toml(path).get("tool") if path.is_file() else None
    table = tools.get("macrig", {}) if isinstance(tools, dict) else {}
    if isinstance(table, dict):
        table = {key.replace("-", "_"): value for key, value in table.items()}
    try:
        build(Options, table, "tool.macrig")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return dict(table)


def _parsed(values: Mapping[str, Any], label: str) -> dict[str, Any]:
    """The values that are set, with text turned into each option's type."""
    parsed: dict[str, Any] = {}
    for field in fields(Options):
        value = values.get(field.name)
        if value is None or value == "" or value == []:
            continue
        name = label.format(field.name.upper() if label.isupper() else field.name)
        if isinstance(value, str) and field.type is bool:
            if value.lower() not in _TRUE + _FALSE:
                raise InputError(f"{name} must be 1 or 0, not {value!r}")
            value = value.lower() in _TRUE
        elif isinstance(value, str) and field.type == int | None:
            if not re.fullmatch("[0-9]{1,15}", value.strip()):
                raise InputError(f"{name} must be a whole number, not {value!r}")
            value = int(value)
        elif isinstance(value, str) and field.name == "install":
            value = [line for line in value.splitlines() if line.strip()]
        parsed[field.name] = value
    return parsed


def _anchored(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    def anchor(path: str) -> str:
        return str((folder / Path(path).expanduser()).absolute())

    result = dict(values)
    for key in {"out", "token_file", "sign_key"} & values.keys():
        result[key] = anchor(values[key])
    if "install" in values:
        result["install"] = [
            f"{as_path(file, folder)}={to}" for file, to in map(split_install, values["install"])
        ]
    if is_profile_path(values.get("image", "")):
        result["image"] = anchor(values["image"])
    return result
