"""A run's signature: an in-toto statement of its root digest, in a DSSE envelope, signed with Ed25519.

A signer is named by its public key, as the one line of base64 that the key's PEM file holds.
"""

import base64
import json
import re
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from macrig.base.errors import InputError
from macrig.base.toml_tables import read_text
from macrig.evidence.canonical import canonical
from macrig.evidence.manifest import MANIFEST
from macrig.evidence.run import Run

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:macrig:run:1"
_MAKE_PRIVATE = "Make one with: openssl genpkey -algorithm ed25519 -out key.pem"
_MAKE_PUBLIC = "Print it with: openssl pkey -in key.pem -pubout"
# How every Ed25519 private key begins in PEM, with its heading or without.
_PRIVATE_KEY_TEXT = re.compile("PRIVATE KEY|MC4CAQAwBQYDK2Vw")


def load_private_key(path: str | Path) -> Ed25519PrivateKey:
    if _PRIVATE_KEY_TEXT.search(str(path)):
        raise InputError("the signing key was given as text. Save it in a file, and give that file's path.")
    try:
        key = serialization.load_pem_private_key(read_text(Path(path)).encode(), password=None)
    except TypeError:
        raise InputError(
            f"the signing key {path} has a passphrase. Use one without. {_MAKE_PRIVATE}"
        ) from None
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"{path} is not an Ed25519 private key in PEM. {_MAKE_PRIVATE}")
    return key


def signer_name(key: Ed25519PublicKey) -> str:
    return _base64(
        key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    )


def parse_signer(text: str, where: str) -> str:
    """The signer's name, from that name or from the whole of a public key's PEM file."""
    if key := _public_key("".join(re.sub("-----(BEGIN|END) PUBLIC KEY-----", "", text).split())):
        return signer_name(key)
    raise InputError(f"{where} is not an Ed25519 public key. {_MAKE_PUBLIC}")


def read_signer(path: Path) -> str:
    return parse_signer(read_text(path), str(path))


def envelope(run: Run, root: str, key: Ed25519PrivateKey) -> bytes:
    payload = canonical(
        {
            "_type": STATEMENT_TYPE,
            "subject": _subject(root),
            "predicateType": PREDICATE_TYPE,
            "predicate": {
                "run": run.plan.id,
                "status": run.status,
                "level": run.level,
                "commit": run.commit,
                "rungs": [{"name": r.name, "outcome": r.outcome, "cleanup": r.cleanup} for r in run.rungs],
            },
        }
    )
    signature = {"keyid": signer_name(key.public_key()), "sig": _base64(key.sign(_signed_bytes(payload)))}
    return canonical({"payloadType": PAYLOAD_TYPE, "payload": _base64(payload), "signatures": [signature]})


def signer_of(data: bytes, root: str) -> str | None:
    """Who signed this root digest, or None if the envelope is no valid signature of it."""
    try:
        sealed = json.loads(data)
        (signature,) = sealed["signatures"]
        payload = base64.b64decode(sealed["payload"], validate=True)
        if sealed["payloadType"] != PAYLOAD_TYPE or not (key := _public_key(signature["keyid"])):
            return None
        key.verify(base64.b64decode(signature["sig"], validate=True), _signed_bytes(payload))
        statement = json.loads(payload)
        about_this_run = (
            statement["subject"] == _subject(root) and statement["predicateType"] == PREDICATE_TYPE
        )
    except (InvalidSignature, ValueError, KeyError, TypeError, RecursionError):
        return None
    return signer_name(key) if about_this_run else None


def _subject(root: str) -> list[dict[str, Any]]:
    return [{"name": MANIFEST, "digest": {"sha256": root}}]


def _signed_bytes(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding."""
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)


def _public_key(name: str) -> Ed25519PublicKey | None:
    try:
        key = serialization.load_der_public_key(base64.b64decode(name, validate=True))
    except (ValueError, UnsupportedAlgorithm):
        return None
    return key if isinstance(key, Ed25519PublicKey) else None


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
