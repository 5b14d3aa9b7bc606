"""What this host is, and whether a client was written for it."""

import hashlib
from pathlib import Path

from macrig.now.formats.receipts import TEST_SCHEMA
from macrig.now.host.contract.arguments import Expectations
from macrig.now.host.refusal import NotNow

COMPANION_PROTOCOL = 15
CATALOG_VERSION = 1
SCHEMA_REVISIONS = ["ckproject/1", TEST_SCHEMA, "mirror-operation/1"]
FEATURES = [
    "attempt-replay",
    "attempt-status",
    "snapshot-acts",
    "correlation",
    "compatibility-check",
    "catalog-paging",
    "open",
    "commands",
    "reserved-area",
]


def _source_digest() -> str:
    """Hash the host's source. The NOW app reports the digest of its executable in the same place."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256()
    for part in ("../classic", "formats", "wire", "host"):
        for path in sorted((package / part).rglob("*.py")):
            digest.update(f"{path.relative_to(package)}\0".encode() + path.read_bytes())
    return digest.hexdigest()


HOST_BUILD = _source_digest()


def require_compatible(expected: Expectations) -> None:
    if (
        expected.companion_protocol not in (None, COMPANION_PROTOCOL)
        or expected.projection_catalog_version not in (None, CATALOG_VERSION)
        or not set(expected.schema_revisions or ()) <= set(SCHEMA_REVISIONS)
    ):
        wanted = _describe(
            expected.companion_protocol, expected.projection_catalog_version, expected.schema_revisions
        )
        raise NotNow(
            "now-host-companion-incompatible",
            f"The client ({expected.client or 'unnamed'}) expects {wanted}. "
            f"The host (macrig build {HOST_BUILD}) has "
            f"{_describe(COMPANION_PROTOCOL, CATALOG_VERSION, SCHEMA_REVISIONS)}. "
            "Nothing was changed. Update the older of the two.",
        )


def _describe(protocol: int | None, catalog: int | None, schemas: list[str] | None) -> str:
    parts = {
        "companion protocol": protocol,
        "catalog version": catalog,
        "schemas": schemas and " ".join(schemas),
    }
    return ", ".join(f"{name} {value}" for name, value in parts.items() if value is not None)
