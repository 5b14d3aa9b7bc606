"""Reading a classic project's folder as it was cloned, and finding the sources that its build passes over."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from macrig.base.errors import InputError
from macrig.classic.files import MacFile
from macrig.now.formats.ckproject import MANIFEST
from macrig.now.formats.content import mac_text
from macrig.userfiles.classic_file import ClassicFile
from macrig.userfiles.file_tree import Node
from macrig.userfiles.notices import listed
from macrig.userfiles.paths import ALL, as_path
from macrig.userfiles.reader import Names, NotFound, Reader, TooLarge
from macrig.userfiles.unwrapping import NO_TYPE, SOURCE_SUFFIXES

MAX_BYTES = 16 * 1024 * 1024
MAX_FILES = 64
ACTIONS = "actions"
COMPILED = (".c", ".cp", ".cpp", ".fth")
_SOURCES = (*SOURCE_SUFFIXES, *COMPILED, ".hpp", ".inc")
_MADE_BY_TOOLS = re.compile(r"CMakeFiles|cmake-build-.*|CVS|node_modules|__pycache__")
_GOOD_NAME = re.compile(r"[ -.0-9;-\[\]-~]{1,31}")
_GOOD_CODE = re.compile(r"[ -{}~]{4}")
_NOT_IN_TEXT = re.compile(rb"[\0-\x08\x0e-\x19\x1b-\x1f]")
_ENCODING_REMEDY = 'If the sources have another encoding, name it: a classic Mac writes encoding="mac_roman".'
# The letters with which classic tools name projects and folders.
_SPELLED = str.maketrans({"π": "pi", "µ": "mu", "ƒ": "f"})


@dataclass
class SourceTree:
    """Files by their path in the project. Plain text is a `str` with LF line ends."""

    files: dict[str, str | ClassicFile] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def read_tree(folder: Path, encoding: str) -> SourceTree:
    left_out: list[str] = []

    def is_litter(names: Names, node: Node) -> bool:
        name, is_top = names[-1], len(names) == 1
        if node.is_folder:
            litter = (is_top and name.lower() == "build") or bool(_MADE_BY_TOOLS.fullmatch(name))
        else:
            litter = (is_top and name == MANIFEST) or name == "Thumbs.db"
        if litter := litter or name.startswith(".") or name == "Icon\r":
            left_out.append("/".join(names))
        return litter

    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"there is no text encoding {encoding!r}. Try utf-8 or mac_roman.") from None
    reader, path = Reader(MAX_BYTES, follow_links=True, leaves_out=is_litter), as_path(folder)
    try:
        contents = reader.read(path if path.is_dir() or path.name == ALL else path / ALL)
    except NotFound:
        raise InputError(f"there is no folder of sources at {folder}") from None
    except TooLarge as error:
        raise InputError(f"{error} Give the folder that holds just the sources.") from None

    tree = SourceTree(notes=contents.notes)
    for mac_path, file in sorted(contents.files.items()):
        typed, names = mac_path.replace(":", "/"), [_in_ascii(name) for name in mac_path.split(":")]
        place = "/".join(names)
        if not all(map(_GOOD_NAME.fullmatch, names)) or place in tree.files:
            if _is_needed(typed, file):
                raise InputError(
                    f"{typed!r} cannot be in a project, whose names are unique, and are at most 31 ASCII "
                    "characters with no slash or backslash. Rename it."
                )
            left_out.append(typed)
            continue
        if place != typed:
            tree.notes.append(f"{typed} is called {place} in the project, whose names are ASCII.")
        tree.files[place] = _content(place, file, encoding, tree.notes)

    if len(tree.files.keys() - {ACTIONS}) > MAX_FILES:
        spare = [place for place, content in tree.files.items() if not _is_needed(place, content)]
        tree.files = {place: content for place, content in tree.files.items() if place not in spare}
        tree.notes.append(f"A project has room for {MAX_FILES} files, so these are left out: {listed(spare)}")
    if left_out:
        tree.notes.append(f"Left out of the project: {listed(left_out)}")
    return tree


def suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def unbuilt(files: Mapping[str, MacFile], actions: Iterable[str]) -> list[str]:
    """The sources that no action reads, and that nothing which an action reads includes."""
    inputs = {action.partition("|")[2].partition("|")[0].lower() for action in actions}
    waiting = [path for path in files if path.lower() in inputs]
    unseen = [path for path in files if path not in waiting]
    while waiting:
        lines = re.findall(rb"(?i)include[ \t\"<][^\r\n]*", files[waiting.pop()].data)
        included = b"\n".join(lines).decode("mac_roman").lower()
        for path in list(unseen):
            if re.search(rf"(?<![\w.]){re.escape(PurePosixPath(path).name.lower())}(?![\w.])", included):
                unseen.remove(path)
                waiting.append(path)
    return [path for path in unseen if suffix(path) in (*COMPILED, ".a", ".cc", ".p", ".r")]


def _in_ascii(name: str) -> str:
    letters = unicodedata.normalize("NFD", name.translate(_SPELLED))
    return "".join(c if c.isascii() else "_" for c in letters if not unicodedata.combining(c))


def _is_needed(path: str, content: str | MacFile) -> bool:
    has_resources = isinstance(content, MacFile) and bool(content.resource)
    return suffix(path) in (*_SOURCES, ".rsrc") or path == ACTIONS or has_resources


def _content(path: str, file: MacFile, encoding: str, notes: list[str]) -> str | ClassicFile:
    # The guest drops Finder flags, and would then seal a digest that is not the project's.
    file_type, creator = (
        code if _GOOD_CODE.fullmatch(code) else NO_TYPE for code in (file.type, file.creator)
    )
    file = ClassicFile(file.data, file.resource, file_type, creator, flags=0)
    # `.a` is assembly on a Mac, and a library elsewhere.
    is_source = (suffix(path) in _SOURCES and not file.data.startswith(b"!<arch>")) or path == ACTIONS
    if file.type not in ("TEXT", NO_TYPE) or (not is_source and _NOT_IN_TEXT.search(file.data)):
        return file
    try:
        data = mac_text(path, _decoded(path, file.data, encoding), f"Replace it. {_ENCODING_REMEDY}")
    except InputError as error:
        if is_source:
            raise
        if file.type == "TEXT":
            notes.append(f"{path} keeps its bytes, since it cannot be converted. {error}")
        return file
    if file.resource or file.creator not in ("MPS ", NO_TYPE):
        return replace(file, data=data, type="TEXT")
    return data.decode("mac_roman").replace("\r", "\n")


def _decoded(path: str, data: bytes, encoding: str) -> str:
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = len(data[: error.start + 1].splitlines())
        raise InputError(f"{path}, line {line}: this is not {encoding} text. {_ENCODING_REMEDY}") from None
    if "\0" in text:
        raise InputError(f"{path} has zero bytes, so it is not {encoding} text. Save it as {encoding}.")
    return text
