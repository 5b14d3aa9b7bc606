"""Source files as a test gives them, and the manifest that builds them."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from macrig.base.bundled import bundled
from macrig.base.errors import InputError
from macrig.base.toml_tables import suggestion
from macrig.classic.files import MacFile
from macrig.now.formats.ckproject import MANIFEST, FinderInfo, Manifest
from macrig.now.formats.content import Content, as_file, data_fork, mac_text
from macrig.now.projects.source_trees import (
    ACTIONS,
    COMPILED,
    MAX_BYTES,
    read_tree,
    suffix,
    unbuilt,
)
from macrig.userfiles.notices import listed, tell

DEFAULT_CREATOR = "MRig"
_DEFINES_MAIN = re.compile(
    rb"(?:\A|[\r\n])(?:extern +\"C\" +)?(?:(?:int|void)\s+)?main[ \t]*\(|(?:\A|\s): main\s"
)
_TEST_PLAN = {
    "test-action": "launch",
    "test-assertion": "process-identity",
    "test-timeout": "30",
    "test-artifacts": "on-failure",
}


class Sources(dict[str, Content]):
    """A project's files as a `dict` from path to text, bytes or `ClassicFile`, for `now.create_project`.

    `actions` lists the build's steps. If it is None, the main source is compiled and linked.
    """

    actions: Sequence[str] | None = None

    @classmethod
    def from_folder(cls, folder: str | os.PathLike[str], *, encoding: str = "utf-8") -> "Sources":
        """Read a folder, an archive or a disk image. A file named `actions` lists the build steps.

        Text is read as `encoding`, so give `"mac_roman"` for sources that a classic Mac wrote. A source that
        is not valid in it, or has a character that MacRoman lacks, raises `InputError` with its line.
        """
        tree = read_tree(Path(folder), encoding)
        tell(tree.notes)
        sources = cls(tree.files)
        if listed_actions := sources.pop(ACTIONS, None):
            lines = data_fork(ACTIONS, listed_actions).decode("mac_roman").split("\r")
            sources.actions = [line.strip() for line in lines if line.strip()]
        return sources

    @property
    def main(self) -> str:
        """The path of the source that the build compiles. Raises `InputError` if that cannot be told."""
        return main_source(self)

    def replacing(self, old: str, new: str) -> "Sources":
        """Return a copy with `old` changed to `new` in every text file. Raises `InputError` if none has it."""
        copy, found = Sources(self), False
        for path, content in self.items():
            if isinstance(content, str) and old in content:
                copy[path], found = content.replace(old, new), True
            elif isinstance(content, MacFile) and content.type == "TEXT":
                text = content.data.decode("mac_roman").replace("\r", "\n")
                if old in text:
                    copy[path], found = replace(content, data=mac_text(path, text.replace(old, new))), True
        if not found:
            raise InputError(f"no source file contains {old!r}")
        copy.actions = self.actions
        return copy


def sample(name: str, toolchain: str) -> Sources:
    """A shipped sample project, in the language of the toolchain with this pin."""
    projects = bundled("fixtures/projects")
    names = [path.name for path in projects.iterdir() if path.is_dir()]
    if name not in names:
        raise InputError(f"there is no sample {name!r}. {suggestion(name, names)}")
    return Sources.from_folder(projects / name / toolchain.partition("-")[0])


def main_source(sources: Mapping[str, Content]) -> str:
    """Return the source named Main, or else the only source, or else the only one that defines `main`."""
    compiled = [path for path in sources if suffix(path) in COMPILED]
    mains = [path for path in compiled if PurePosixPath(path).stem.lower() == "main"] or compiled
    if len(mains) > 1:
        mains = [path for path in mains if _DEFINES_MAIN.search(data_fork(path, sources[path]))] or mains
    if len(mains) != 1:
        among = f", of {listed(mains)}" if mains else ""
        raise InputError(
            f"cannot tell which file to compile{among}. Name one source Main, or give actions=[...]."
        )
    return mains[0]


def usual_actions(sources: Mapping[str, Content]) -> list[str]:
    """Return the default build steps. The guest links one object, so the main source must include the others."""
    main = main_source(sources)
    compiled = f"Build/{PurePosixPath(main).name}.o"
    resources = [f"rez|{path}|{{product}}" for path in sources if path.endswith(".r")]
    return [f"compile|{main}|{compiled}", f"link|{compiled}|{{product}}", *resources]


def new_manifest(
    project_id: str,
    name: str,
    toolchain: str,
    sources: Mapping[str, Content],
    actions: Sequence[str] | None,
    creator: str,
) -> Manifest:
    if MANIFEST in sources:
        raise InputError(
            f"leave {MANIFEST} out of the sources: it is written for you, and project.edit changes it"
        )
    # PPCLink adds a suffix to a debug product's name, which must still fit HFS.
    product = "Build/" + (re.sub("[^A-Za-z0-9 _-]", "", name)[:25].strip() or "Product")
    actions = actions or getattr(sources, ACTIONS, None) or usual_actions(sources)
    records = {
        "id": project_id,
        "name": name,
        "target": "application",
        "configuration": "debug",
        "toolchain": toolchain,
        "product": product,
        "type": "APPL",
        "creator": creator,
        "architecture": "powerpc",
        **_TEST_PLAN,
    }
    steps = (("build-action", action.replace("{product}", product)) for action in actions)
    files = {path: as_file(path, content) for path, content in sources.items()}
    if sum(len(file.data) + len(file.resource) for file in files.values()) > MAX_BYTES:
        raise InputError(f"the sources are more than the {MAX_BYTES >> 20} MiB that a project may be.")
    manifest = Manifest.parse(listing(Manifest((*records.items(), *steps)), files).render())
    if passed_over := unbuilt(files, actions):
        tell(
            [
                f"No action compiles {listed(passed_over)}. Include each from a source that is, or give actions=[...]."
            ]
        )
    return manifest


def listing(manifest: Manifest, files: Mapping[str, MacFile | None]) -> Manifest:
    """Return `manifest` with these files added, or removed where they are None."""
    present = {path: FinderInfo.of(file) for path, file in files.items() if file}
    paths = [path for path in dict.fromkeys([*manifest.values("file"), *present]) if files.get(path, True)]
    info = {path: value for path, value in (manifest.finder_info | present).items() if path in paths}
    return manifest.replacing("file", *paths).replacing("file-info").with_finder_info(info)
