"""One classic file from this computer, in whichever way its forks and Finder info are kept here."""

import ctypes
import os
import sys
import unicodedata
from dataclasses import replace
from pathlib import Path

from macrig.base.errors import InputError
from macrig.classic import macbinary
from macrig.classic.files import ClassicFile
from macrig.disk import appledouble

_TEXT_SUFFIXES = (".a", ".c", ".cp", ".cpp", ".h", ".make", ".md", ".p", ".r", ".txt")
_NO_CODE = "\0\0\0\0"
_MACBINARY_VERSIONS = (129, 130)


def composed(local_name: str) -> str:
    """The name read as UTF-8 whatever the locale, with each accent and its letter as one character."""
    return unicodedata.normalize("NFC", os.fsencode(local_name).decode(errors="replace"))


def mac_name(local_name: str) -> str:
    """As on macOS, a colon here is a slash there."""
    return composed(local_name).replace(":", "/")


def read_local_file(path: Path, sidecar: Path | None) -> tuple[str, ClassicFile]:
    """Its name on the Mac, and the file. With a `sidecar` (AppleDouble), `path` need not exist."""
    data = path.read_bytes() if path.exists() else b""
    name = mac_name(path.name)
    try:
        file = (
            appledouble.decode_double(sidecar.read_bytes(), data)
            if sidecar
            else _with_forks_beside(path, data)
        )
    except InputError as error:
        raise InputError(f"cannot use {sidecar}: {error} Copy it again, or remove it.") from None
    # macOS also makes a sidecar just to note where a download came from.
    if file.resource or (file.type, file.creator, file.flags) != (_NO_CODE, _NO_CODE, 0):
        return name, file
    try:
        if data.startswith(appledouble.SINGLE_MAGIC):
            own_name, file = appledouble.decode_single(data)
            return own_name or name, file
        if unpacked := _from_macbinary(path, data):
            return unpacked
    except InputError as error:
        raise InputError(f"cannot use {path}: {error} Copy it again.") from None
    is_text = path.suffix.lower() in _TEXT_SUFFIXES and b"\0" not in data
    return name, ClassicFile(data) if is_text else replace(file, type="????", creator="????")


def _from_macbinary(path: Path, data: bytes) -> tuple[str, ClassicFile] | None:
    if len(data) < macbinary.BLOCK or data[0] or data[74] or data[82] or not 1 <= data[1] <= 63:
        return None
    # Many encoders do not pad the last fork, so the padding is checked here and not required.
    data_size, resource_size = int.from_bytes(data[83:87]), int.from_bytes(data[87:91])
    padding = -(resource_size or data_size) % macbinary.BLOCK
    lacking = -len(data) % macbinary.BLOCK
    padded = data + bytes(lacking) if lacking <= padding else data
    if data[122] in _MACBINARY_VERSIONS and data[123] in _MACBINARY_VERSIONS:
        return macbinary.decode(padded)
    # MacBinary I has no mark of its own: only the suffix and the lengths tell it.
    try:
        return macbinary.decode(padded) if path.suffix.lower() in (".bin", ".macbin") else None
    except InputError:
        return None


def _with_forks_beside(path: Path, data: bytes) -> ClassicFile:
    """Basilisk II and SheepShaver keep them in two hidden folders, and macOS in the file itself."""
    resource, finder_info = (path.parent / folder / path.name for folder in (".rsrc", ".finf"))
    return appledouble.classic_file(
        data,
        resource.read_bytes() if resource.is_file() else _attribute(path, b"com.apple.ResourceFork"),
        finder_info.read_bytes() if finder_info.is_file() else _attribute(path, b"com.apple.FinderInfo"),
    )


def _attribute(path: Path, name: bytes) -> bytes:
    value = b""
    if sys.platform == "darwin":
        # Python has os.getxattr only on Linux.
        getxattr = ctypes.CDLL(None, use_errno=True).getxattr
        getxattr.argtypes = (*[ctypes.c_char_p] * 3, ctypes.c_size_t, ctypes.c_uint32, ctypes.c_int)
        getxattr.restype = ctypes.c_ssize_t
        if (size := getxattr(os.fsencode(path), name, None, 0, 0, 0)) > 0:
            buffer = ctypes.create_string_buffer(size)
            if getxattr(os.fsencode(path), name, buffer, size, 0, 0) != size:
                raise OSError(ctypes.get_errno(), f"cannot read its {name.decode()}", str(path))
            value = buffer.raw
    return value
