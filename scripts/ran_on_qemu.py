"""Exit 0 only if every receipt of a run names this major version of QEMU."""

import argparse
import json
import sys
from pathlib import Path


def objection(run: Path, major: int) -> str | None:
    """Why the run does not show that this QEMU ran, or None if it does."""
    receipts = [json.loads(path.read_bytes()) for path in sorted(run.glob("*/receipt.json"))]
    if not receipts:
        return f"{run} holds no receipt, so nothing shows that QEMU {major} ran."
    for receipt in receipts:
        version = receipt["provenance"]["qemu_version"]
        if not version.startswith(f"{major}."):
            return f"{receipt['rung']} ran on QEMU {version}, not {major}. Put QEMU {major} first on PATH."
    return None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("major", type=int)
    options = parser.parse_args()
    if reason := objection(options.run, options.major):
        sys.exit(reason)
    print(f"Every rung ran on QEMU {options.major}.")
