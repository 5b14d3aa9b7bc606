"""`macrig gc`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from macrig.cache.gc import MAX_DAYS, MAX_GIB, collect
from macrig.cache.store import Cache
from macrig.cli.parameters import AsJson, size_in_bytes


def gc(
    max_size: Annotated[
        str, typer.Option(metavar="SIZE", help="The most to keep, such as 500M or 0.")
    ] = f"{MAX_GIB}G",
    max_days: Annotated[
        float, typer.Option(min=0, help="Remove what has been unused for longer.")
    ] = MAX_DAYS,
    as_json: AsJson = False,
) -> None:
    """Shrink the cache now, recent entries included. Entries that a running test uses are kept."""

    cache = Cache()
    result = collect(cache, size_in_bytes(max_size, "--max-size", bare="B"), max_days)
    if as_json:
        print(json.dumps({"cache": str(cache.root), **asdict(result)}))
        return
    print(f"Removed {result.removed} entries ({result.freed_bytes / 2**20:.1f} MiB) from {cache.root}")
    print(f"{result.remaining_bytes / 2**20:.1f} MiB remain; live runs hold {result.in_use} entries.")
