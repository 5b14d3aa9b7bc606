"""What a test ran on, as its receipt gives it."""

from typing import Any

from macrig.evidence.run import Run
from macrig.evidence.rung import Rung

UNKNOWN = "unknown"
_FACTS = (
    *("disks", "pack_manifests", "installed", "qemu_version", "qemu_sha256"),
    *("worker_machine", "worker_policy", "guest_name", "guest_os", "guest_model"),
    *("guest_version", "guest_build", "resident_build", "guest_session"),
    *("toolchain", "host", "host_name", "host_build", "host_protocol", "host_catalog"),
)

Provenance = dict[str, Any]


def provenance(run: Run, rung: Rung) -> Provenance:
    options = run.plan.options
    dirty = (bool(rung.untracked) or options.get("dirty")) if run.is_old_format else run.dirty
    facts = {
        "commit": run.commit,
        "dirty": dirty if run.commit else None,
        "macrig": run.macrig,
        "image": rung.image,
        "fault": rung.fault or options.get("fault") or "none",
        "start": rung.start,
        "seed": options.get("seed"),
    }
    facts |= dict.fromkeys(_FACTS) | {name: fact for name, fact in rung.identity.items() if name not in facts}
    return {name: UNKNOWN if fact is None else fact for name, fact in facts.items()}
