"""Profiles: the TOML files that say what to boot, how to know that it is up, and how to shut it down."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from macrig.base.bundled import bundled
from macrig.base.errors import InputError
from macrig.base.toml_tables import build, read_toml, suggestion
from macrig.profiles.hardware import VIDEO_DRIVER, Hardware
from macrig.profiles.options import Options, is_profile_path, split_install
from macrig.profiles.rules import first_problem
from macrig.profiles.settings import Disk, Expect, HostSettings, Install, Settings
from macrig.userfiles.paths import on_this_computer

FORMAT = 1
DEFAULT_IMAGE = "reference"
FOLDER = "vm-images"
SHIPPED = ("reference", "reference-plain", "firmware", "os91", "os91-now-app", "plain", "os9")
_MAX_EXTENDS = 8
# The settings that need NOW, each with what `wire = false` puts in its place.
_WITHOUT_NOW = {("worker", "probe", "now"): "still", ("shutdown", "route", "finder"): "test"}

Table = dict[str, Any]


@dataclass(frozen=True)
class Profile:
    name: str
    path: Path
    folder: Path
    """The folder from which the profile's relative paths count."""
    fault: str | None
    table: Table
    """The profile's TOML, merged with the profile that it extends."""
    settings: Settings
    own_installs: tuple[Install, ...] = ()
    """The part of `settings.install` that comes from one test's mark, and not from the run."""

    @property
    def hardware(self) -> Hardware:
        """`[machine]`, with the paths of its QEMU and its kernel made absolute.

        If a video driver lies beside the profile, QEMU is told to look there.
        """
        machine = self.settings.machine
        if self.locate(VIDEO_DRIVER).is_file():
            machine = replace(machine, arguments=(*machine.arguments, "-L", str(self.folder.absolute())))
        paths = {
            "kernel": machine.kernel,
            "initrd": machine.initrd,
            "program": "/" in machine.program and machine.program,
        }
        return replace(machine, **{key: str(self.locate(path)) for key, path in paths.items() if path})  # type: ignore[arg-type]

    @property
    def missing_disks(self) -> list[Path]:
        sources = (disk.file or disk.folder or disk.pack for disk in self.settings.disks)
        return [
            self.locate(source) for source in sources if source and not on_this_computer(self.locate(source))
        ]

    @property
    def why_no_desktop(self) -> str | None:
        """Why this profile does not promise that `vm.launch` works, in words that follow its name. None if it does."""
        settings = self.settings
        if settings.metal:
            return "is for a real Mac, whose memory cannot be read"
        if not settings.is_mac_os:
            return "is not for Mac OS: it counts on neither NOW nor the Finder"
        for key in ("screen", "read_desktop"):
            if not getattr(settings.machine, key):
                return f"has {key} = false under [machine]"
        return None

    def locate(self, file: str) -> Path:
        return (self.folder / Path(file).expanduser()).absolute()

    def changed(self, **tables: Any) -> "Profile":
        settings = replace(self.settings, **tables)
        if problem := first_problem(settings):
            raise InputError(f"the profile {self.name} cannot be used that way: {problem}")
        return replace(self, settings=settings)

    def with_options(self, options: Options) -> "Profile":
        """Return this profile with the run's options applied over its own settings."""
        now = self.settings
        installs = tuple(Install(*split_install(item)) for item in options.install)
        expect = Expect(
            options.expect_build or now.expect.guest_build,
            options.expect_resident or now.expect.resident_fingerprint,
        )
        host = HostSettings(url=options.host_url, name=now.host.name) if options.host_url else now.host
        host = replace(
            host,
            token_file=options.token_file or host.token_file,
            wire_port=options.wire_port or host.wire_port,
        )
        if now.wire is None:
            # The run refuses the options that are left out here, unless they suit the images of its other tests.
            return self.changed(install=now.install + installs) if now.has_writable_disk else self
        return self.changed(install=now.install + installs, expect=expect, host=host)

    def installing(self, installs: Sequence[Install]) -> "Profile":
        """Return this profile with the files that one test's mark installs."""
        return replace(
            self.changed(install=(*self.settings.install, *installs)), own_installs=tuple(installs)
        )

    def attaching(self, paths: Sequence[Path]) -> "Profile":
        """Return this profile with a disk added for each path: a folder, a starter pack, an image or any other file."""
        disks = (_attached(path, cdrom=self.settings.attach_as == "cdrom") for path in paths)
        return self.changed(disks=(*self.settings.disks, *disks))


def _attached(path: Path, *, cdrom: bool) -> Disk:
    from macrig.userfiles.reader import needs_packing  # The reader takes 10 ms to import.

    if path.is_file() and not needs_packing(path):
        return Disk(file=str(path), cdrom=cdrom)
    return Disk(pack=str(path)) if any(path.glob("*[Pp]ack.manifest.json")) else Disk(folder=str(path))


def known_profiles(root: Path) -> dict[str, Path]:
    """Return the path of each profile by its name. A project's own profile hides a shipped one of the same name."""
    return _shipped() | {path.stem: path for path in sorted((root / FOLDER).glob("*.toml"))}


def _shipped() -> dict[str, Path]:
    return {name: bundled(FOLDER) / f"{name}.toml" for name in SHIPPED}


def load_profile(image: str, root: Path, fault: str | None = None) -> Profile:
    """Read and check a profile, with `fault` applied. `image` is its name or the path of its file."""
    if is_profile_path(image):
        path = (root / Path(image).expanduser()).absolute()
    elif image in (known := known_profiles(root)):
        path = known[image]
    else:
        raise InputError(f"there is no profile {image!r} in {root / FOLDER}. {suggestion(image, known)}")
    if path.suffix.lower() != ".toml":
        raise InputError(
            f"{path} is not a profile. Make one from a disk image with: macrig image add NAME FILE"
        )
    folder = root / FOLDER if path in _shipped().values() else path.parent
    table = _read_table(path, folder, [])
    try:
        return Profile(path.stem, path, folder, fault, table, _settings(table, fault))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_table(path: Path, folder: Path, above: list[Path]) -> Table:
    table = read_toml(path)
    if type(table.get("format")) is int and table["format"] > FORMAT:
        raise InputError(
            f"{path} has format {table['format']} and this macrig reads {FORMAT}. Upgrade macrig."
        )
    if table.get("format") != FORMAT:
        raise InputError(f"{path}: its first line must be: format = {FORMAT}")
    if isinstance(table.get("clock"), date):  # A run records its profile as JSON, which has no dates.
        table["clock"] = table["clock"].isoformat()
    if (parent := table.pop("extends", None)) is None:
        return _extended({}, table)
    # A profile can extend the shipped one whose name it takes.
    beside = {other.stem: other for other in folder.glob("*.toml") if other not in (path, *above)}
    known = _shipped() | beside
    if not isinstance(parent, str) or parent not in known:
        raise InputError(
            f"{path} extends {parent!r}, which is not a profile. {suggestion(str(parent), known)}"
        )
    if known[parent] in (path, *above) or len(above) == _MAX_EXTENDS:
        raise InputError(f"{path} extends itself, or a chain of more than {_MAX_EXTENDS} profiles")
    return _extended(_read_table(known[parent], folder, [*above, path]), table)


def _extended(inherited: Table, own: Table) -> Table:
    """`own` laid over `inherited`. With `wire = false`, what was inherited for NOW is left out."""
    if own.get("wire") is not False:
        return _merged(inherited, own)
    kept = {
        key: value for key, value in inherited.items() if key not in ("wire", "install", "expect", "host")
    }
    for (name, key, needs_now), instead in _WITHOUT_NOW.items():
        if isinstance(table := kept.get(name, {}), dict) and table.get(key, needs_now) == needs_now:
            kept[name] = table | {key: instead}
    return _merged(kept, {key: value for key, value in own.items() if key != "wire"})


def _settings(table: Table, fault: str | None) -> Settings:
    faults = table.get("faults", {})
    if not isinstance(faults, dict) or not all(isinstance(changes, dict) for changes in faults.values()):
        raise InputError("each fault must be a table, written [faults.NAME]")
    if fault is not None and fault not in faults:
        raise InputError(f"it has no fault {fault!r}. {suggestion(fault, faults)}")
    plain = {key: value for key, value in table.items() if key != "faults"}
    settings = build(Settings, _extended(plain, faults[fault]) if fault is not None else plain)
    if problem := first_problem(settings):
        raise InputError(problem)
    return settings


def _merged(table: Table, changes: Table) -> Table:
    result = dict(table)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(table.get(key), dict)
        result[key] = _merged(table[key], value) if both_tables else value
    return result
