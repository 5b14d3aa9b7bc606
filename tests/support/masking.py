"""macrig never forgets a secret, so a test that marks one in this process puts the earlier ones back."""

import base64
import contextlib
import re
import zlib

from macrig.base.masking import SECRETS, Secrets


@contextlib.contextmanager
def only_secret(*values):
    earlier = dict(vars(SECRETS))
    vars(SECRETS).update(vars(Secrets()))
    try:
        for value in values:
            SECRETS.add(value)
        yield
    finally:
        vars(SECRETS).update(earlier)


def files_that_hold(folder, *values):
    """The files under `folder` that have any of `values` in their names, their bytes or a page's packed details."""
    found = []
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        name, data = str(path.relative_to(folder)), path.read_bytes()
        for packed in re.findall(rb"eA[A-Za-z0-9+/=]{100,}", data) if path.suffix == ".html" else ():
            data += zlib.decompress(base64.b64decode(packed))
        found += [(name, value) for value in values if value.encode() in data or value in name]
    return found
