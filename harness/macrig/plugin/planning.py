"""From pytest's options and collected tests to the plan of a run."""

from collections import Counter
from dataclasses import fields
from pathlib import Path
from typing import Any

import pytest

from macrig.base.errors import InputError
from macrig.base.text import file_name
from macrig.base.toml_tables import suggestion
from macrig.evidence.run import Plan
from macrig.plugin.collection import narrowed_by
from macrig.plugin.fixtures import is_rung
from macrig.plugin.flags import SESSION_LOG
from macrig.profiles.mark import Mark
from macrig.profiles.options import Options, resolve_options
from macrig.rig.run_setup import RunSetup


def project_root(config: pytest.Config) -> Path:
    given = config.getoption("macrig_root")
    return Path(config.invocation_params.dir, given).resolve() if given else config.rootpath


def read_options(config: pytest.Config) -> Options:
    names = [field.name for field in fields(Options)]
    flags = {name: config.getoption(f"macrig_{name}") for name in names}
    ini = {name: config.getini(f"macrig_{name}") for name in names}
    return resolve_options(flags, ini, project_root(config), config.invocation_params.dir)


def read_mark(item: pytest.Item) -> Mark:
    """The test's marks merged with those of its class and module. The nearest wins, but `run` adds up."""
    given: dict[str, object] = {}
    programs: list[str] = []
    try:
        for mark in reversed(list(item.iter_markers("macrig"))):
            if mark.args:
                raise InputError("it takes only keywords")
            given |= mark.kwargs
            programs += Mark.of({"run": mark.kwargs["run"]}).run if "run" in mark.kwargs else ()
        return Mark.of(given | {"run": list(dict.fromkeys(programs))} if programs else given)
    except InputError as error:
        example = '@pytest.mark.macrig(image="os91", fault="hang", cold=True, name="boot")'
        raise InputError(f"{item.nodeid} has a bad macrig mark: {error}\nWrite it like {example}") from None


def short_name(item: pytest.Item) -> str:
    """Return the name in the test's mark, even if the rest of the mark is wrong, or else the function's name."""
    given = (mark.kwargs for mark in item.iter_markers("macrig") if "name" in mark.kwargs)
    name = next(given, {}).get("name")
    return (isinstance(name, str) and Mark.of({"name": name}).name) or item.name


def name_rungs(items: list[pytest.Item]) -> dict[pytest.Item, str]:
    """Name each machine test by its mark, or else by its function. Tests that would share a name get their IDs."""
    names = {item: short_name(item) for item in items if is_rung(item)}
    counts = Counter(names.values())
    return {item: name if counts[name] == 1 else item.nodeid for item, name in names.items()}


def make_plan(config: pytest.Config, run: RunSetup, items: list[pytest.Item]) -> Plan:
    """Plan the run, and remove from `items` the tests that were not asked for or belong to another shard."""
    names = name_rungs(items)
    wanted = config.getoption("macrig_rung")
    for name in wanted or ():
        if name not in names.values():
            raise InputError(f"there is no test {name!r}. {suggestion(name, names.values())}")
    chosen = [item for item in names if not wanted or names[item] in wanted]

    shard = None
    if names and (numbers := run.options.shard_numbers):  # Only tests that ask for `vm` can be shared out.
        index, count = numbers
        # Sorted, so that the shards agree even if a plugin shuffles the tests.
        everything = sorted(names[item] for item in chosen)
        ours = set(everything[index - 1 :: count])
        if not ours:
            raise InputError(
                f"shard {index}/{count} is empty: there are {len(everything)} tests. Use fewer shards."
            )
        shard = {"index": index, "count": count, "rungs": everything}
        chosen = [item for item in chosen if names[item] in ours]

    kept = set(chosen) if wanted else set(chosen) | (set(items) - names.keys())
    if dropped := [item for item in items if item not in kept]:
        config.hook.pytest_deselected(items=dropped)
        items[:] = [item for item in items if item in kept]

    folders = _folder_names([names[item] for item in chosen])
    rungs = [
        {
            "name": names[item],
            "nodeid": item.nodeid,
            "folder": folder,
            "short_name": short_name(item),
        }
        for item, folder in zip(chosen, folders, strict=True)
    ]
    modules = [getattr(item, "module", pytest).__name__ for item in chosen]
    ladder = bool(modules) and all(module.startswith("macrig.rungs.") for module in modules)
    options = run.planned_options(ladder=ladder)
    if ladder:
        return Plan(run.id, rungs, shard, options)
    log: Any = config.pluginmanager.get_plugin(SESSION_LOG)
    collected = {item.nodeid for item in (*log.items, *items)} | set(log.uncollected)
    return Plan(run.id, rungs, shard, options, sorted(collected), narrowed_by(config))


def _folder_names(names: list[str]) -> list[str]:
    taken: set[str] = set()
    folders = []
    for name in names:
        folder, number = file_name(name), 1
        while folder.lower() in taken:  # A Mac's disk ignores case.
            number += 1
            folder = f"{file_name(name)}-{number}"
        taken.add(folder.lower())
        folders.append(folder)
    return folders
