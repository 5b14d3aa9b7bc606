"""What watching for crashes adds to a test that passes."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import macrig
from macrig.rig.watching import Watching
from macrig.ui.cleanup import Cleanup
from macrig.ui.intent import Intent
from macrig.ui.model import Snapshot
from macrig.ui.watch import FindersTurn, Watch

from benchmarks.measuring import Row, side_by_side

_RUNS = itertools.count()


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    """Look for no sign of a crash, at any time."""
    with (
        mock.patch.multiple(Watching, begin=lambda *_: None, while_agent_is_silent=lambda *_: None),
        mock.patch.multiple(Watch, look=lambda *_, **__: Snapshot(), look_after_end=lambda _: None),
        mock.patch.multiple(Intent, before_action=lambda *_: None, while_agent_is_silent=lambda *_: None),
        mock.patch.object(Cleanup, "take_stock", lambda _: None),
        mock.patch.object(FindersTurn, "is_over", lambda _: True),
    ):
        yield


def save_a_note(desktop: macrig.VM | macrig.Now) -> None:
    app = desktop.launch("Applications:Notes")
    app.menu("File", "New")
    app.window("untitled").field().fill("Milk")
    app.menu("File", "Save As…")
    app.window("Save").field().fill("Shopping")
    app.window("Save").button("Save").press()
    macrig.expect(app.window("Shopping")).to_be_visible()
    app.quit()


def compared(measure: str, folder: Path, image: str, body: Callable[[macrig.VM], None], rounds: int) -> Row:
    def test() -> None:
        with macrig.open_vm(image, root=folder, out=folder / f"run-{next(_RUNS)}") as vm:
            body(vm)

    ours, theirs = side_by_side([test, unwatched()(test)], rounds)
    return Row(f"{measure}, watched for crashes, against unwatched", ours, theirs, at_most=1.05)


def crash_watch(folder: Path, rounds: int = 11) -> Iterator[Row]:
    yield compared("A test that saves a note on a plain disk", folder, "reference-plain", save_a_note, rounds)
    yield compared("The same through NOW", folder, "reference", lambda vm: save_a_note(vm.now), rounds)
    yield compared("An empty test on a plain disk", folder, "reference-plain", lambda vm: None, 2 * rounds)
    yield compared("An empty test on a disk with NOW", folder, "reference", lambda vm: None, 2 * rounds)
