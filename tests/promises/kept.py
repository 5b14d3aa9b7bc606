"""Reading what 0.1.0 left in `v1` and 0.2.0 in `v2`, and comparing today's answers with theirs."""

import json
from pathlib import Path

V1 = Path(__file__).with_name("v1")
V2 = Path(__file__).with_name("v2")


def recorded(name, release=V1):
    return json.loads((release / name).read_text(encoding="utf-8"))


def losses(old, new, *, may_change=(), where="$"):
    """What `new` lost or changed of `old`. It may add keys, and add items to a list that was not empty."""
    if isinstance(old, dict) and isinstance(new, dict):
        found = [f"{where}.{key} is gone" for key in old if key not in new]
        for key in old.keys() & new.keys() - set(may_change):
            found += losses(old[key], new[key], may_change=may_change, where=f"{where}.{key}")
        return found
    if old and isinstance(old, list) and isinstance(new, list | tuple):
        rest = iter(new)  # Shared, so that the order must hold.
        for number, item in enumerate(old):
            if not any(not losses(item, other, may_change=may_change) for other in rest):
                return [f"{where}[{number}] was {item}, and the list is now {new}"]
        return []
    return [] if old == json.loads(json.dumps(new)) else [f"{where} was {old!r} and is {new!r}"]


def key_paths(value, where="$"):
    """Every key at every depth, such as `$.rungs[].name`."""
    if isinstance(value, list):
        return {path for item in value for path in key_paths(item, f"{where}[]")}
    inner = value.items() if isinstance(value, dict) else ()
    return {where, *(path for key, item in inner for path in key_paths(item, f"{where}.{key}"))}
