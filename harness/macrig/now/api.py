"""The `now` fixture's object: applications, files and the development loop, through a host."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout
from macrig.base.steps import offscreen_step, step
from macrig.classic.files import ClassicFile
from macrig.now.client import launching
from macrig.now.client.files import GuestFiles
from macrig.now.client.paths import GuestPath
from macrig.now.client.results import Report
from macrig.now.client.session import Session
from macrig.now.client.transport import Json
from macrig.now.formats.ckproject import MANIFEST, manifest_file
from macrig.now.formats.receipts import BuildReceipt
from macrig.now.projects.building import Build
from macrig.now.projects.project import PROJECTS, Project, too_large_for_a_request
from macrig.now.projects.sources import DEFAULT_CREATOR, Content, Sources, new_manifest, sample
from macrig.ui.applications import Application
from macrig.userfiles.notices import listed, tell


class Now:
    """A booted, qualified guest and its host."""

    def __init__(self, session: Session) -> None:
        self.host = session.host
        self.files = GuestFiles(session)
        self.toolchain = session.toolchain
        """The qualified toolchain's pin, such as `mpw-0001-0000002a@structural-1`; empty with none."""
        self.features = session.features
        """What the host promises beyond the NOW app, such as `attempt-replay`."""
        self.projects_folder = session.context.projects_folder
        self._session = session

    @property
    @step
    def extension(self) -> str:
        """The NOW Extension's state: `active`, `degraded`, `absent`, `needs-restart` or `wrong-version`."""
        self._session.arm_scene()
        return str(self._session.query("now_semantic_ui_lifecycle")["value"]["lifecycle"]["lifecycle"])

    @step
    def launch(self, program: GuestPath) -> Application:
        """Launch an application by its path in the guest or its name. A `Path` is sent to the guest first."""
        return launching.launch(self._session, self.files, program)

    @step
    def application(self, name: str, timeout: float | None = None) -> Application:
        """One that is running, or soon will be."""
        return launching.running(self._session, name, timeout)

    @step
    def run(self, file: GuestPath | ClassicFile, timeout: float | None = None) -> str:
        """Run an application from this computer to its end, and return what it wrote to `out` beside itself."""
        return launching.run(self._session, self.files, file, timeout)

    @step
    def command(self, verb: str, /, **arguments: str | int) -> Json:
        """Any of the guest's commands, sent once. Returns its rows by label, with repeats one to a line."""
        self._session.require("commands", "send any command")
        output = self._session.call("macrig_command", {"verb": verb, "arguments": arguments})["completed"]
        rows: Json = {}
        for label, value in output["rows"]:
            rows[label] = f"{rows[label]}\n{value}" if label in rows else value
        return rows or dict(output["details"])

    def sample(self, name: str) -> Sources:
        """The sample `hello`, `repair` or `slow`, in the language of this guest's toolchain."""
        self._session.require_toolchain()
        return sample(name, self.toolchain)

    @offscreen_step
    def create_project(
        self,
        name: str,
        sources: Mapping[str, Content] | Path,
        *,
        actions: Sequence[str] | None = None,
        creator: str = DEFAULT_CREATOR,
        encoding: str = "utf-8",
    ) -> Project:
        """A project on the host, from files by their path or from a folder whose text is in `encoding`.

        By default the source named Main is compiled and linked, and each `.r` file is added with Rez.
        `actions` replaces that: `["compile|A.c|Build/A.c.o", "link|Build/A.c.o|{product}"]`.
        """
        self._session.require_toolchain()
        files = _loaded(sources, encoding)
        if not (large := too_large_for_a_request(files)):
            return Project.create(self._session, name, files, actions, creator)
        project_id = self._put_project(name, f"Large {secrets.token_hex(4)}", files, actions, creator)
        tell(
            [
                f"A host takes no file as large as {listed(large)}, so {name} was made in the guest and imported."
            ]
        )
        return self.import_project(project_id)

    @offscreen_step
    def create_guest_project(
        self,
        name: str,
        sources: Mapping[str, Content] | Path,
        *,
        actions: Sequence[str] | None = None,
        creator: str = DEFAULT_CREATOR,
        encoding: str = "utf-8",
    ) -> str:
        """The same in the guest's Projects folder, as a person there would have it. Returns its ID."""
        self._session.require_toolchain()
        return self._put_project(name, name, _loaded(sources, encoding), actions, creator)

    def _put_project(
        self,
        name: str,
        folder_name: str,
        files: Mapping[str, Content],
        actions: Sequence[str] | None,
        creator: str,
    ) -> str:
        manifest = new_manifest(secrets.token_hex(16), name, self.toolchain, files, actions, creator)
        top = f"{self.projects_folder}:{folder_name}"
        self.files.make_folder(top)
        for folder in sorted(
            {str(parent) for path in files for parent in PurePosixPath(path).parents} - {"."}
        ):
            self.files.make_folder(f"{top}:{folder.replace('/', ':')}")
        for path, content in {**files, MANIFEST: manifest_file(manifest.render())}.items():
            self.files.put(f"{top}:{path.replace('/', ':')}", content)
        return manifest["id"]

    @offscreen_step
    def import_project(self, project_id: str) -> Project:
        """Take a verified copy of a project in the guest. Edits reach the guest only by promotion."""
        self._session.require_toolchain()
        self._session.do("import", projectID=project_id)
        return Project(self._session, project_id)

    @offscreen_step
    def projects(self) -> dict[str, str]:
        """The names of the host's projects, by ID."""
        listed = self._session.query(PROJECTS, {"operation": "list"})["projects"]
        return {project["projectID"]: project["name"] for project in listed}

    @offscreen_step
    def loop_status(self) -> Report:
        return self._session.ask("loop-status")

    @offscreen_step
    def resume_build(self) -> Build:
        """The guest's latest build, found from `loop-status` alone, as a client with no memory must."""
        for _ in self._session.tries(seconds := self._session.context.redial_seconds):
            status = self.loop_status()
            if rows := status.group("active-build"):
                break
        else:
            raise GuestTimeout(
                f"the guest did not return to its host in {seconds:g} s", category=Category.NO_DIAL
            )
        receipt = BuildReceipt.from_rows(rows.items())
        retained = [row.partition(" | ")[0] for row in status.values("Retained candidate")]
        if not (receipt.project_id and receipt.source_digest and receipt.candidate_id in retained):
            raise GuestError(
                "loop-status shows no build of a retained candidate", category=Category.NOTHING_TO_RESUME
            )
        project = Project(self._session, receipt.project_id)
        return project.candidate(receipt.candidate_id, receipt.source_digest).build_of(receipt)

    @offscreen_step
    def guest_session(self) -> str:
        """The ID of the guest's connection to the host, which each redial replaces. Waits for one."""
        return str(self._session.query("now_list_processes")["snapshot"]["sessionID"])

    @step
    def call(self, tool: str, arguments: Json | None = None) -> Json:
        """Any of the host's tools, called once. A refusal raises `Refused`."""
        return self._session.call(tool, arguments or {})

    @contextmanager
    def speaking_protocol(self, companion_protocol: int) -> Iterator[None]:
        """Be a client that was written for another release of the host."""
        ours, self._session.protocol = self._session.protocol, companion_protocol
        try:
            yield
        finally:
            self._session.protocol = ours

    def __repr__(self) -> str:
        return f"<Now, toolchain {self.toolchain}>"


def _loaded(sources: Mapping[str, Content] | Path, encoding: str) -> Mapping[str, Content]:
    return Sources.from_folder(sources, encoding=encoding) if isinstance(sources, str | Path) else sources
