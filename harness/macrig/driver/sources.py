"""Source files as a test gives them, and the manifest that builds them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

from macrig.base.bundled import bundled
from macrig.base.errors import InputError
from macrig.base.tables import read_text, suggestion
from macrig.classic.ckproject import MANIFEST, FinderInfo, Manifest
from macrig.classic.files import ClassicFile

Content = str | bytes | ClassicFile
"""Text is stored as MacRoman with CR line ends. Bytes are stored as they are."""

ACTIONS = "actions"
DEFAULT_CREATOR = "MRig"
_COMPILED = (".c", ".cp", ".cpp", ".fth")
_TEST_PLAN = {
    "test-action": "launch",
    "test-assertion": "process-identity",
    "test-timeout": "30",
    "test-artifacts": "on-failure",
}


class Sources(dict[str, Content]):
    """Files by their path in the project, with the build actions that go with them."""

    actions: Sequence[str] | None = None

    @classmethod
    def from_folder(cls, folder: Path) -> "Sources":
        """Its text files. One named `actions` lists the build actions, one a line."""
        if not folder.is_dir():
            raise InputError(f"there is no folder of sources at {folder}")
        paths = {
            path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()
        }
        sources = cls((name, read_text(path)) for name, path in paths.items() if "/." not in f"/{name}")
        if listed := sources.pop(ACTIONS, None):
            sources.actions = [line.strip() for line in str(listed).splitlines() if line.strip()]
        return sources

    @property
    def main(self) -> str:
        """The path of the file that the build compiles."""
        return main_source(self)

    def replacing(self, old: str, new: str) -> "Sources":
        """A copy with `old` changed to `new` in every text file. It must occur somewhere."""
        copy = Sources(
            {path: text.replace(old, new) if isinstance(text, str) else text for path, text in self.items()}
        )
        if not any(isinstance(text, str) and old in text for text in self.values()):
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


def data_fork(path: str, content: Content) -> bytes:
    if isinstance(content, ClassicFile):
        return content.data
    if isinstance(content, bytes):
        return content
    if not isinstance(content, str):
        raise InputError(
            f"{path} must be given as text, bytes or a ClassicFile, not {type(content).__name__}"
        )
    text = re.sub(r"\r?\n", "\r", unicodedata.normalize("NFC", content.removeprefix("\ufeff")))
    try:
        return text.encode("mac_roman")
    except UnicodeEncodeError as error:
        line = text.count("\r", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: MacRoman has no {text[error.start]!r}. Replace it.") from None


def as_file(path: str, content: Content) -> ClassicFile:
    return content if isinstance(content, ClassicFile) else ClassicFile(data_fork(path, content))


def main_source(paths: Iterable[str]) -> str:
    compiled = [path for path in paths if PurePosixPath(path).suffix in _COMPILED]
    mains = [path for path in compiled if PurePosixPath(path).stem.lower() == "main"] or compiled
    if len(mains) != 1:
        raise InputError("cannot tell which file to compile. Name one source Main, or give actions=[...].")
    return mains[0]


def usual_actions(paths: Sequence[str]) -> list[str]:
    """The guest links one object, so other sources are reached by including them."""
    main = main_source(paths)
    compiled = f"Build/{PurePosixPath(main).name}.o"
    resources = [f"rez|{path}|{{product}}" for path in paths if path.endswith(".r")]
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
    actions = actions or getattr(sources, ACTIONS, None) or usual_actions(list(sources))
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
    manifest = listing(Manifest((*records.items(), *steps)), {p: as_file(p, c) for p, c in sources.items()})
    return Manifest.parse(manifest.render())


def listing(manifest: Manifest, files: Mapping[str, ClassicFile | None]) -> Manifest:
    """With these files added, or removed where they are None."""
    present = {path: FinderInfo.of(file) for path, file in files.items() if file}
    paths = [path for path in dict.fromkeys([*manifest.values("file"), *present]) if files.get(path, True)]
    info = {path: value for path, value in (manifest.finder_info | present).items() if path in paths}
    return manifest.replacing("file", *paths).replacing("file-info").with_finder_info(info)
