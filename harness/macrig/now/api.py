"""The `now` fixture's object: applications, files and projects, through a NOW host."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from macrig.base.categories import Category
from macrig.base.errors import GuestError, GuestTimeout, InputError
from macrig.base.steps import offscreen_step, step
from macrig.now.client.backend import desktop_of
from macrig.now.client.files import GuestFiles
from macrig.now.client.results import Report
from macrig.now.client.session import Session
from macrig.now.client.transport import Host, Json
from macrig.now.formats.ckproject import MANIFEST, manifest_file
from macrig.now.formats.content import Content
from macrig.now.formats.receipts import BuildReceipt
from macrig.now.projects.building import Build
from macrig.now.projects.project import PROJECTS, Project, too_large_for_a_request
from macrig.now.projects.sources import DEFAULT_CREATOR, Sources, new_manifest, sample
from macrig.ui import launching
from macrig.ui.applications import Application
from macrig.ui.files import GuestPath
from macrig.userfiles.classic_file import ClassicFile
from macrig.userfiles.notices import listed, tell


class Now:
    """The `now` fixture: a running guest that has NOW, and the host through which a test reaches it."""

    def __init__(self, session: Session) -> None:
        self.host: Host = session.host
        self.files: GuestFiles = GuestFiles(session)
        self.toolchain = session.toolchain
        """The exact version of the guest's toolchain, such as `mpw-0001-0000002a@structural-1`, or `""`."""
        self.features = session.features
        """The host's optional features, such as `attempt-replay`. The NOW app has none."""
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
        """Launch an application and return it: `now.launch("Applications:Notes")`.

        `program` is a path in the guest, a name that only one application has, or the `Path` of a file on this
        computer, which is copied to the guest first. Raises `GuestError` if it cannot be found or launched.
        """
        return launching.launch(desktop_of(self._session), program)

    @step
    def application(self, name: str, timeout: float | None = None) -> Application:
        """Wait until an application with this name is running, and return it. Raises `GuestTimeout` if none is."""
        self._session.arm_scene()
        return launching.running(desktop_of(self._session), name, timeout)

    @step
    def run(self, file: GuestPath | ClassicFile, timeout: float | None = None) -> str:
        """Run an application from this computer to its end, and return what it wrote to the file `out` beside it.

        Raises `Crashed` if it crashes, and `GuestTimeout` if it has not ended after `timeout` seconds.
        """
        return launching.run(desktop_of(self._session), self.files, file, timeout)

    @step
    def command(self, verb: str, /, **arguments: str | int) -> Json:
        """Send any of the guest's commands, once: `now.command("front", target="Finder")`.

        Returns the answer's rows by label, with repeated labels joined by line ends. Raises `Refused` if it fails.
        """
        if "commands" not in self._session.features:
            message = "only the built-in host can send any command: the NOW app has no tool for it."
            raise InputError(message, category=Category.UNSUPPORTED)
        if "quit" in (verb, arguments.get("event")):
            self._ask_to_end(arguments.get("target"))
        output = self._session.call("macrig_command", {"verb": verb, "arguments": arguments})["completed"]
        rows: Json = {}
        for label, value in output["rows"]:
            rows[label] = f"{rows[label]}\n{value}" if label in rows else value
        return rows or dict(output["details"])

    def sample(self, name: str) -> Sources:
        """Return the sources of the sample `hello`, `repair` or `slow`, in the language of this guest's toolchain."""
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
        """Create a project on the host, from files by their paths or from a folder whose text is in `encoding`.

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
        """Create a project in the guest's Projects folder, with `create_project`'s arguments. Returns its ID."""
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
        """Copy a project from the guest to the host, and return it. Edits reach the guest only by `promote`."""
        self._session.require_toolchain()
        self._session.do("import", projectID=project_id)
        return Project(self._session, project_id)

    @offscreen_step
    def projects(self) -> dict[str, str]:
        """Return the names of the host's projects, by ID."""
        listed = self._session.query(PROJECTS, {"operation": "list"})["projects"]
        return {project["projectID"]: project["name"] for project in listed}

    @offscreen_step
    def loop_status(self) -> Report:
        """Return the host's report of its projects, staged candidates and any build that is running."""
        return self._session.ask("loop-status")

    @offscreen_step
    def resume_build(self) -> Build:
        """Return the guest's latest build, found from `loop_status` alone. Raises `GuestError` if there is none."""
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
        """Wait until the guest is connected to the host, and return that connection's ID. A redial changes it."""
        return str(self._session.query("now_list_processes")["snapshot"]["sessionID"])

    @step
    def call(self, tool: str, arguments: Json | None = None) -> Json:
        """Call any of the host's tools once: `now.call("now_list_processes")`. A refusal raises `Refused`."""
        if tool == "now_request_quit":
            self._ask_to_end(None)
        return self._session.call(tool, arguments or {})

    def _ask_to_end(self, name: object) -> None:
        """Note a request to quit. One that gives a serial number or a reference may be for any program."""
        account = self._session.context.account
        for launched in account.launched & {name} or account.launched:
            account.ask_to_end(str(launched))

    @contextmanager
    def speaking_protocol(self, companion_protocol: int) -> Iterator[None]:
        """Within this block, claim another version of the host's protocol, to test how the host refuses it."""
        ours, self._session.protocol = self._session.protocol, companion_protocol
        try:
            yield
        finally:
            self._session.protocol = ours

    def __repr__(self) -> str:
        return f"<Now, toolchain {self.toolchain}>"


def _loaded(sources: Mapping[str, Content] | Path, encoding: str) -> Mapping[str, Content]:
    return Sources.from_folder(sources, encoding=encoding) if isinstance(sources, str | Path) else sources
