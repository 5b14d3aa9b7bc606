"""The US keyboard: QEMU's name for the key of each character."""

import string

_PUNCTUATION = (
    "grave_accent minus equal bracket_left bracket_right backslash semicolon apostrophe comma dot slash"
)
PLAIN = {
    **{key: key for key in string.ascii_lowercase + string.digits},
    **dict(zip("`-=[]\\;',./", _PUNCTUATION.split(), strict=True)),
    **{" ": "spc", "\n": "ret", "\r": "ret", "\t": "tab"},
}
SHIFTED = dict(
    zip(
        string.ascii_uppercase + '!@#$%^&*()~_+{}|:"<>?',
        string.ascii_lowercase + "1234567890`-=[]\\;',./",
        strict=True,
    )
)
"""Each character that needs the shift key, and the plain character on the same key."""
