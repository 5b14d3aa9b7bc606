"""Writing a classic file onto this computer, in the form that its suffix names."""

from pathlib import Path

from macrig.base.atomic import write_together
from macrig.base.errors import InputError
from macrig.classic import appledouble, binhex, macbinary
from macrig.classic.files import MacFile
from macrig.classic.names import mac_name

_ENCODERS = {".bin": macbinary.encode, ".as": appledouble.encode_single, ".hqx": binhex.encode}


def save_file(file: MacFile, path: Path) -> None:
    encode, sidecar = _ENCODERS.get(path.suffix.lower()), f"._{path.name}"
    macbinary.check(mac_name(path.stem) if encode else "-", file)
    try:
        if encode:
            write_together(path.parent, {path.name: encode(mac_name(path.stem), file)})
            path.with_name(sidecar).unlink(missing_ok=True)  # An old sidecar would be joined to it.
        else:
            write_together(path.parent, {path.name: file.data, sidecar: appledouble.encode_double(file)})
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
