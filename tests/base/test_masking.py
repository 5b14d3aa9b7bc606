"""Finding and masking secrets in text and in logs."""

import base64
import json
import string
from urllib.parse import quote

import macrig
import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig.base.masked_logs import MaskedLog, mask_file
from macrig.base.masking import PIECE, SECRETS, masked, masked_bytes, secret
from support.masking import only_secret

ALPHABET = string.ascii_letters + string.digits + "é•ü\\\"'/%&+-_$"
passwords = st.text(ALPHABET, min_size=4, max_size=40)
WAYS = {
    "plain": str,
    "repr": repr,
    "json": json.dumps,
    "repr in json": lambda text: json.dumps(repr(text)),
    "json in json": lambda text: json.dumps(json.dumps(text)),
    "bytes": lambda text: repr(text.encode("mac_roman")),
    "utf-8 read as MacRoman": lambda text: text.encode().decode("mac_roman"),
    "url": quote,
    "hex": lambda text: text.encode("mac_roman").hex(),
}


@pytest.fixture
def no_secrets():
    with only_secret():
        yield


@given(passwords, st.sampled_from(list(WAYS.values())))
def test_a_secret_is_masked_however_it_is_written(password, write):
    with only_secret(password):
        assert masked(write(f'"(({password}))')).strip("b'") in {
            write('"((@))').replace(at, "***").strip("b'") for at in ("@", "%40", "40")
        }


@given(passwords, st.binary(max_size=5), st.binary(max_size=5), st.sampled_from(["utf-8", "mac_roman"]))
def test_base64_is_masked_at_any_alignment(password, before, after, encoding):
    text = base64.b64encode(before + password.encode(encoding) + after).decode()
    with only_secret(password):
        left = masked(text).replace("***", "").rstrip("=")
    assert len(left) <= (len(before) + len(after)) * 4 // 3 + 3


@given(st.lists(st.sampled_from(ALPHABET), min_size=16, max_size=30, unique=True).map("".join), st.data())
def test_a_secret_that_was_cut_is_masked(password, data):
    start = data.draw(st.integers(0, len(password) - PIECE))
    piece, margin = password[start : start + PIECE], "(" * data.draw(st.integers(0, 7))
    with only_secret(password):
        assert masked(margin + piece) == margin + "***"
        assert masked(f"({password[:3]}...{password[-7:]})") == "(***...***)"


@given(passwords, st.text("(),;<> \n", max_size=50))
def test_other_text_is_left_alone(password, text):
    with only_secret(password):
        assert masked(text) == text


@given(passwords, st.lists(st.integers(1, 9), min_size=1), st.booleans())
def test_a_log_is_masked_however_its_writes_are_split(tmp_path_factory, password, sizes, append):
    path = tmp_path_factory.getbasetemp() / "split.log"
    path.write_bytes(b"<<")
    rest = whole = b"((" + password.encode("mac_roman") + b"))"
    with only_secret(password):
        log = MaskedLog(path, append=append)
        for size in (*sizes, len(whole)):
            log.write(rest[:size])
            rest = rest[size:]
        assert path.read_bytes() == b"<<" * append + b"((" + b"*" * len(password) + b"))"
        log.close()


def test_a_large_file_is_masked_where_its_blocks_meet(tmp_path):
    (path := tmp_path / "build.log").write_bytes(bytes(2**20 - 3) + b"sesame" + bytes(9))
    with only_secret("sesame"):
        mask_file(path)
    assert path.read_bytes() == bytes(2**20 - 3) + b"******" + bytes(9)


@pytest.mark.parametrize(
    ("name", "value", "is_masked"),
    [
        *(
            (name, "sesame", True)
            for name in ("APP_PASSWORD", "PGPASSWORD", "LICENCE_KEY", "gh_token", "DB_PWD")
        ),
        *(
            (name, "sesame", False)
            for name in ("PWD", "OLDPWD", "KEYBOARD", "TOKENIZERS", "MACRIG_TOKEN_FILE")
        ),
        *(("SECRET", value, False) for value in ("True", "1", "/usr")),
    ],
)
def test_which_variables_are_secret(no_secrets, monkeypatch, name, value, is_masked):
    masked("")
    monkeypatch.setenv(name, value)
    assert masked(value) == ("***" if is_masked else value)


def test_the_password_in_any_variables_url_is_secret(no_secrets, monkeypatch):
    monkeypatch.setenv("SERVER", "afp://me:sesame@office/")
    assert masked("me, sesame, office") == "me, ***, office"


def test_marking_returns_the_value_and_refuses_what_cannot_be_masked(no_secrets):
    assert [macrig.secret(value) for value in ("sesame", b"\xff\x00key", 90210, "")] == [
        *("sesame", b"\xff\x00key", 90210, "")
    ]
    assert masked_bytes(b"sesame \xff\x00key 90210") == b"****** ***** *****"
    for value, words in (("123", "at least 4"), (None, "not NoneType")):
        with pytest.raises(macrig.InputError, match=words):
            secret(value)
    assert "123" not in SECRETS.names
