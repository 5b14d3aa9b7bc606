"""The commit under test."""

import subprocess
from pathlib import Path


def commit_under_test(root: Path, given: str | None) -> tuple[str | None, bool | None]:
    """Its ID, and whether tracked files differ from it. None where there is no telling."""
    if not any((folder / ".git").exists() for folder in (root, *root.parents)):
        return given, None
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    try:
        lines = subprocess.run(
            command, cwd=root, capture_output=True, check=True, timeout=60
        ).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return given, None
    head = next((line.split()[2].decode() for line in lines if line.startswith(b"# branch.oid")), "(initial)")
    if head == "(initial)" or (given and not head.startswith(given)):
        return given, None
    return head, any(not line.startswith(b"#") for line in lines)
