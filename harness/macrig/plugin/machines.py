"""Giving each test its machine."""

import contextlib
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import pytest

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, InputError
from macrig.evidence.events import EventLog
from macrig.plugin.fixtures import uses
from macrig.plugin.hold_at_failure import holding
from macrig.plugin.planning import read_mark
from macrig.profiles.mark import Mark
from macrig.profiles.profile import Profile
from macrig.rig.launch import Preparation
from macrig.rig.rig import Rig
from macrig.rig.run_setup import RunSetup
from macrig.rig.vm import VM

# An image that never comes up would otherwise cost every test its whole boot deadline.
_BOOTS_BEFORE_GIVING_UP = 2


class Machines:
    """Opens the machines of one process, for one test at a time."""

    def __init__(self, config: pytest.Config, run: RunSetup) -> None:
        self.rig: Rig | None = None
        self._config = config
        self._run = run
        self._preparations: dict[object, Preparation] = {}
        self.refusals: dict[pytest.Item, str] = {}
        """For each test whose mark cannot be honoured, the reason."""
        self._failed_boots: dict[tuple[str, str | None], list[str]] = defaultdict(list)

    def check(self, items: list[pytest.Item], *, ladder: bool) -> None:
        """Raise InputError for a mistake in the whole run, and note in `refusals` each mistake of one test."""
        workers = getattr(self._config, "workerinput", {}).get("workercount", 0)
        if workers and self._config.getoption("macrig_hold"):
            raise InputError("holding a machine needs the terminal. Run without -n.")
        marks: dict[pytest.Item, Mark] = {}
        for item in items:
            with self._refusing(item):
                mark = read_mark(item)
            if item in self.refusals:
                continue
            if mark.image is None:
                self._run.load(self._run.image_of(mark), None)  # A mistake in this image is the whole run's.
            with self._refusing(item, "cannot have the machine that its mark asks for"):
                self._run.load(self._run.image_of(mark), mark.fault)
                marks[item] = mark
        self._run.refuse_unhonoured(marks.values())
        for item, mark in marks.items():
            with self._refusing(item, "cannot have the machine that its mark asks for"):
                profile = self._profile(item)
            if item in self.refusals:
                continue
            if workers > 1 and (shared := profile.settings.shared_part):
                raise InputError(f"{shared} serves one test at a time. Run without -n.")
            if ladder and profile.settings.shutdown.route == "test":
                raise InputError(
                    f"the ladder cannot shut {profile.name} down, since its profile leaves that to each test. "
                    f"Give [shutdown] another route, or run your own tests: pytest --macrig-image={profile.name}"
                )
            with self._refusing(item):
                if uses(item, "now") and profile.settings.wire is None:
                    raise InputError(
                        f'The image "{profile.name}" has no NOW, so `{item.name}` cannot use the fixture `now`. '
                        "Use `vm`."
                    )
                if mark.prepare:
                    self._plan_preparation(mark.prepare, item, profile)

    @contextlib.contextmanager
    def _refusing(self, item: pytest.Item, why: str = "") -> Iterator[None]:
        """Make an InputError in the block fail this test alone."""
        try:
            yield
        except InputError as error:
            self.refusals[item] = f"{item.nodeid} {why}: {error}" if why else str(error)

    def _plan_preparation(
        self, function: Callable[[VM], object], item: pytest.Item, profile: Profile
    ) -> None:
        """Check a `prepare` function and number it. Every process has the same tests in order, so the numbers agree."""
        name = getattr(function, "__name__", type(function).__name__)
        if shared := profile.settings.shared_part:
            raise InputError(f"{item.nodeid} has prepare={name}, and {shared} cannot be saved and restored.")
        try:
            inspect.signature(function).bind("vm")
        except TypeError:
            raise InputError(
                f"{item.nodeid}: prepare={name} must take one argument, vm. It has vm.now."
            ) from None
        if inspect.isgeneratorfunction(function) or inspect.iscoroutinefunction(function):
            raise InputError(
                f"{item.nodeid}: prepare={name} would never run. Write a plain function, with no yield."
            )

        def call(vm: VM) -> None:
            try:
                function(vm)
            except pytest.fail.Exception as failure:
                # pytest's failure is not an Exception, so it would not be kept for the other tests.
                raise AssertionError(failure.msg) from failure

        key = f"{self._run.id}-{len(self._preparations)}"
        self._preparations.setdefault(function, Preparation(call, key, name))

    def load_hosts(self, items: list[pytest.Item]) -> None:
        """Start loading the built-in host if a test needs it, so that it loads while the first machine starts."""
        wanting = (item for item in items if uses(item, "now") and item not in self.refusals)
        hosts = (self._profile(item).settings.host for item in wanting)
        if any(not (host.url or host.command) for host in hosts):
            self._run.hosts.load()

    def image(self, item: pytest.Item) -> str:
        if item not in self.refusals:
            return self._profile(item).name
        try:
            mark = read_mark(item)
        except InputError:
            mark = Mark()
        return Path(self._run.image_of(mark)).name.removesuffix(".toml")

    def given_files(self, item: pytest.Item) -> list[Path]:
        """Return the settings and attached files, which are read before macrig watches for reads, or only hashed."""
        settings = [self._run.root / "pyproject.toml", *filter(None, [self._config.inipath])]
        attached = () if item in self.refusals else read_mark(item).attach
        return [*settings, *(item.path.parent / path for path in attached)]

    def _profile(self, item: pytest.Item) -> Profile:
        return self._run.profile(read_mark(item), item.path.parent)

    @contextlib.contextmanager
    def open(self, item: pytest.Item, name: str, events: EventLog) -> Iterator[VM]:
        profile = self._profile(item)
        launch = self._run.launch(read_mark(item), name, item.path.parent)
        preparation = self._preparations.get(read_mark(item).prepare)
        launch = replace(
            launch,
            preparation=None if launch.cold_reason else preparation,
            needs_now=uses(item, "now"),
        )
        self.rig = Rig(profile, events, holding(self._config, launch, events))
        failed_boots = self._failed_boots[str(profile.path), profile.fault]
        if len(failed_boots) >= _BOOTS_BEFORE_GIVING_UP:
            with self.rig.stages.stage("boot"):
                message = f"{profile.name} was not tried again, since it did not come up {' or '.join(failed_boots)}"
                raise GuestError(message, category=Category.NO_BOOT)
        with contextlib.ExitStack() as life:
            try:
                vm = life.enter_context(self.rig)
            except GuestTimeout as error:
                if error.stage == "boot":
                    failed_boots.append(f"for {name}")
                raise
            failed_boots.clear()
            # A cold test gets no saved state, so it is set up in place.
            if preparation and launch.cold_reason:
                self.rig.stages.begin("prepare")
                preparation.function(vm)
                self.rig.stages.begin("test")
            yield vm

    def close(self) -> None:
        """Kill what an interrupted test has left running, since its fixtures are not finalised."""
        rig, self.rig = self.rig, None
        if rig:
            rig.close()
