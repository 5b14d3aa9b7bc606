"""`macrig gc`."""

import json
import re
from dataclasses import asdict
from typing import Annotated

import typer

from macrig.cache.gc import collect
from macrig.cache.store import Cache

_UNITS = {"": 0, "K": 10, "M": 20, "G": 30, "T": 40}


def gc(
    max_size: Annotated[
        str, typer.Option(metavar="SIZE", help="The most to keep, such as 500M or 0.")
    ] = "10G",
    max_days: Annotated[float, typer.Option(min=0, help="Remove what has been unused for longer.")] = 30,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Bound the cache and remove what dead runs left. What a live run holds stays."""

    size = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?([KMGT]?)(?:I?B)?", max_size.strip().upper())
    if size is None:
        raise typer.BadParameter("give a size such as 500M or 10G", param_hint="--max-size")
    cache = Cache()
    result = collect(cache, int(float(size[1]) * 2 ** _UNITS[size[2]]), max_days)
    if as_json:
        print(json.dumps({"cache": str(cache.root), **asdict(result)}))
        return
    print(f"Removed {result.removed} entries ({result.freed_bytes / 2**20:.1f} MiB) from {cache.root}")
    print(f"{result.remaining_bytes / 2**20:.1f} MiB remain; live runs hold {result.in_use} entries.")
