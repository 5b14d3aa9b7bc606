"""The digests by which a host and a guest agree that they hold the same files."""

import hashlib

from macrig.classic.files import Tree


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def counted_paths(tree: Tree) -> list[str]:
    """The paths that make up a project, in digest order: not dot-named items, nor the top-level `Build`."""
    counted = (
        path
        for path in tree
        if path.split("/")[0] != "Build" and not any(part.startswith(".") for part in path.split("/"))
    )
    return sorted(counted, key=str.encode)


def tree_digest(tree: Tree) -> str:
    """Return a project's digest, which covers each counted file's path, forks, type, creator and Finder flags."""
    digest = hashlib.sha256()
    for path in counted_paths(tree):
        file = tree[path]
        digest.update(f"{path}\0{sha256(file.data)}\0{sha256(file.resource)}\0".encode())
        digest.update(f"{file.type}{file.creator}{file.flags:04x}\n".encode("mac_roman"))
    return digest.hexdigest()


def product_ref(digest: str) -> str:
    return f"product-{digest[:16]}"
