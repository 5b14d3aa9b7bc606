"""The run folder, while it is written: claimed at the start, kept up to date, and sealed at the end."""

import fcntl
import hashlib
import io
import json
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from macrig import __version__
from macrig.base.atomic import write_together, write_whole
from macrig.base.errors import InputError
from macrig.base.masking import SECRETS
from macrig.evidence.canonical import canonical
from macrig.evidence.events import EVENTS
from macrig.evidence.manifest import MANIFEST, SIGNATURE, file_digests, manifest_bytes, root_digest
from macrig.evidence.masked_events import mask_folder, masked_json
from macrig.evidence.nights import Night
from macrig.evidence.opened_machines import with_opened_machines
from macrig.evidence.receipts import RECEIPT, receipt
from macrig.evidence.report.junit import junit_xml
from macrig.evidence.report.markdown import markdown
from macrig.evidence.report.page import LATEST, detailed_names, page
from macrig.evidence.run import FORMAT, PAGE, RUN, Plan, Run, read_rung
from macrig.evidence.rung import Rung


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _indented_json(value: object) -> bytes:
    """Encode JSON piece by piece, since `json.dumps` with an indent takes seven times the memory of its result."""
    data = io.BytesIO()
    data.writelines(map(str.encode, json.JSONEncoder(indent=2, default=vars).iterencode(value)))
    data.write(b"\n")
    return data.getvalue()


def stored_plan(path: Path) -> Plan | None:
    try:
        return Plan(**json.loads((path / RUN).read_bytes())["plan"])
    except (OSError, ValueError, KeyError, TypeError):
        return None


class RunFolder:
    """A run folder, opened by each process that writes to it. While any has it open, no other run can take it."""

    def __init__(self, path: Path, plan: Plan) -> None:
        self.path = path
        self.plan = plan
        self.moved_earlier_run_to: Path | None = None
        self.root: str | None = None
        self.signed = False
        self.finished: Run | None = None
        self._secrets_known = SECRETS.count()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            parent = os.open(path.parent, os.O_RDONLY)
            try:
                fcntl.flock(parent, fcntl.LOCK_EX)
                self._claim()
            finally:
                os.close(parent)
        except OSError as error:
            raise InputError(
                f"cannot write the run folder {path}: {error.strerror}. Choose another."
            ) from None

    def _claim(self) -> None:
        self.path.mkdir(exist_ok=True)
        self._hold = os.open(self.path, os.O_RDONLY)
        try:
            earlier = stored_plan(self.path)
            if earlier and earlier.id == self.plan.id:
                self._started = json.loads((self.path / RUN).read_bytes())["started"]
            else:
                self._clear(earlier)
                self._started = _now()
                self.refresh()
            fcntl.flock(self._hold, fcntl.LOCK_SH)
        except BaseException:
            self.close()
            raise

    def _clear(self, earlier: Plan | None) -> None:
        """Move an earlier run aside, so that its files are neither mixed with this run's nor deleted."""
        try:
            fcntl.flock(self._hold, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another run is writing to {self.path}. Choose another folder.") from None
        contents = list(self.path.iterdir())
        if contents and not earlier:
            raise InputError(f"{self.path} holds other files than a run's. Choose a new or empty folder.")
        if contents:
            names = (self.path.with_name(f"{self.path.name}.{number}") for number in count(1))
            self.moved_earlier_run_to = next(name for name in names if not name.exists())
            self.moved_earlier_run_to.mkdir()
            for item in contents:
                item.rename(self.moved_earlier_run_to / item.name)

    def refresh(self) -> None:
        """Say how far the run has got, for whoever looks while it goes on or after it was killed."""
        self.plan = with_opened_machines(self.path, self.plan)
        self._mask_late_secrets()
        run = Run(self.path, self.plan, __version__, self._started, rungs=self._rungs_so_far())
        for name, data in self._reports(run):
            write_whole(self.path / name, data)

    def _mask_late_secrets(self) -> None:
        """Each test masks its own folder, but a secret may be marked only after an earlier test has used it."""
        if self._secrets_known != (known := SECRETS.count()):
            for planned in self.plan.rungs:
                mask_folder(self.path / planned["folder"], EVENTS)
            self._secrets_known = known

    def _rungs_so_far(self) -> list[Rung]:
        """Read each test's result. Stages take most of the memory, so only tests that the page details keep theirs."""
        every = (read_rung(self.path, planned)[0] for planned in self.plan.rungs)
        if len(self.plan.rungs) <= LATEST:
            return list(every)
        rungs = [replace(rung, stages=[]) for rung in every]
        detailed = detailed_names(rungs)
        return [
            read_rung(self.path, planned)[0] if rung.name in detailed else rung
            for rung, planned in zip(rungs, self.plan.rungs, strict=True)
        ]

    def finish(
        self,
        *,
        interrupted: bool,
        others: Sequence[dict[str, str]] = (),
        exit_status: int | None = None,
        changed: Sequence[str] | None = (),
        untracked: Sequence[str] = (),
    ) -> list[Rung]:
        """Write the receipts and reports, and seal the folder. If the key has gone, it stays unsigned and raises."""
        self.plan = with_opened_machines(self.path, self.plan)
        self._secrets_known = SECRETS.at_start  # A test that was under way at a refresh was passed over.
        self._mask_late_secrets()
        run = Run(self.path, self.plan, __version__, self._started, _now(), interrupted)
        run.others, run.exit_status = masked_json(list(others)), exit_status
        run.changed, run.also_untracked = None if changed is None else list(changed), list(untracked)
        for planned in self.plan.rungs:
            rung, events = read_rung(self.path, planned)
            run.rungs.append(rung)
            if events:
                write_whole(self.path / planned["folder"] / RECEIPT, canonical(receipt(run, rung, events)))
        if key_file := self.plan.options.get("sign_key"):
            self._seal_and_sign(run, key_file)
        else:
            self._seal(run)
        self.finished = run
        return run.rungs

    def _seal(self, run: Run, sign: Callable[[str], bytes] | None = None) -> None:
        """Write the reports and manifest together. A finished run without a manifest would look tampered with."""
        files = dict(self._reports(run))
        digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
        files[MANIFEST] = manifest_bytes(file_digests(self.path) | digests)
        root = root_digest(files[MANIFEST])
        write_together(self.path, files | ({SIGNATURE: sign(root)} if sign else {}))
        self.root = root

    def _seal_and_sign(self, run: Run, key_file: str) -> None:
        from macrig.evidence import signing  # 20 ms, and most runs are not signed.

        try:
            key = signing.load_private_key(key_file)
        except InputError:
            self._seal(run)
            raise
        run.signer = signing.signer_name(key.public_key())
        self._seal(run, lambda root: signing.envelope(run, root, key))
        self.signed = True

    def _reports(self, run: Run) -> Iterator[tuple[str, bytes]]:
        night = Night([run])
        options = run.plan.options
        typed = {key: options[key] for key in ("install", "host_url") if key in options}
        stored = {
            "format": FORMAT,
            "macrig": run.macrig,
            "status": run.status,
            "verdict": night.verdict,
            "level": run.level,
            "started": run.started,
            "finished": run.finished,
            "signer": run.signer,
            "exit_status": run.exit_status,
            "others": run.others,
            "changed": run.changed,
            "also_untracked": run.also_untracked,
            "rungs": run.rungs,
            "plan": replace(run.plan, options=options | masked_json(typed)),
        }
        yield RUN, _indented_json(stored)
        yield "junit.xml", junit_xml(night)
        yield "summary.md", markdown(night).encode()
        yield PAGE, page([night], self.path, brief=not run.finished)

    def close(self) -> None:
        os.close(self._hold)
