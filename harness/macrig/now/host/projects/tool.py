"""`now_projects`."""

import base64

from macrig.now.formats.ckproject import MANIFEST
from macrig.now.formats.receipts import Environment, ReceiptError
from macrig.now.host.attempts import Attempts
from macrig.now.host.contract import arguments as a
from macrig.now.host.contract.base import Json, Model
from macrig.now.host.contract.results import ProjectsDone, ProjectsFailed
from macrig.now.host.guests import Guests
from macrig.now.host.projects.edits import check_path, failed, read_manifest
from macrig.now.host.projects.store import ProjectStore
from macrig.now.host.refusal import NotNow, Refusal
from macrig.now.wire.errors import WIRE_ERRORS

ARGUMENTS = (
    a.ListProjects,
    a.CreateProject,
    a.ProjectStatus,
    a.ReadFile,
    a.ApplyToProject,
    a.ApplyToWorkspace,
    a.History,
    a.OpenWorkspace,
    a.ResumeWorkspace,
    a.DiscardWorkspace,
)
HOST_PIN = "host-retro68@1"


def envelope(refusal: Refusal) -> ProjectsFailed:
    return ProjectsFailed(failure=refusal.problem)


class ProjectsTool:
    def __init__(self, projects: ProjectStore, attempts: Attempts, guests: Guests) -> None:
        self._projects = projects
        self._attempts = attempts
        self._guests = guests

    async def call(self, request: Model) -> ProjectsDone | Json:
        if not isinstance(request, a.Mutation):
            return self._answer(request)

        async def work() -> None:
            pin = await self._pin(request) if isinstance(request, a.CreateProject) else ""
            self._attempts.settle(request.attempt_id, lambda: self._change(request, pin))

        return await self._attempts.run(request, envelope, work)

    def _answer(self, request: Model) -> ProjectsDone:
        match request:
            case a.ProjectStatus():
                return ProjectsDone(project=self._projects.project(request.project_id))
            case a.History():
                return ProjectsDone(history=self._projects.history(request.project_id))
            case a.ResumeWorkspace():
                return ProjectsDone(workspace=self._projects.workspace(request.workspace_id))
            case a.ReadFile():
                return self._read(request)
        return ProjectsDone(projects=self._projects.projects())

    def _change(self, request: a.Mutation, pin: str) -> ProjectsDone:
        match request:
            case a.CreateProject():
                project, revision = self._projects.create(request, pin)
                return ProjectsDone(project=project, revision=revision)
            case a.ApplyToProject():
                project, revision = self._projects.apply(request)
                return ProjectsDone(project=project, revision=revision)
            case a.ApplyToWorkspace():
                return ProjectsDone(workspace=self._projects.apply_to_workspace(request))
            case a.OpenWorkspace():
                return ProjectsDone(workspace=self._projects.open_workspace(request.project_id))
            case a.DiscardWorkspace():
                self._projects.discard_workspace(request.workspace_id)
        return ProjectsDone()

    def _read(self, request: a.ReadFile) -> ProjectsDone:
        tree = self._projects.tree(self._projects.project(request.project_id).commit)
        check_path(request.path)
        if request.path not in tree:
            raise failed(f"The project has no file {request.path!r}.")
        file = tree[request.path]
        contents = file.data if request.fork == "data" else file.resource
        if len(contents) > request.maximum_bytes:
            raise failed(f"That fork has {len(contents)} bytes, and maximumBytes is {request.maximum_bytes}.")
        known = request.path == MANIFEST or request.path in read_manifest(tree).finder_info
        return ProjectsDone(
            contents_base64=base64.b64encode(contents).decode(),
            fork=request.fork,
            finder_type=file.type if known else None,
            finder_creator=file.creator if known else None,
            finder_flags=file.flags if known else None,
        )

    async def _pin(self, request: a.CreateProject) -> str:
        if request.home == "guest":
            problem = "A guest-home project is made on the guest, with the Files tools, and then imported."
            raise Refusal("now-projects-guest-home-create-refused", problem)
        if request.toolchain == "host-retro68":
            return HOST_PIN
        try:
            environment = Environment.from_rows((await self._guests.require().command("development")).rows)
            if environment.pin:
                return environment.pin
            missing = "".join(f"; {component} was not found" for component in environment.missing)
            problem = f"Its qualification is {environment.qualification!r}{missing}."
        except (Refusal, *WIRE_ERRORS, ReceiptError) as error:
            problem = str(error)
        if request.toolchain is None:
            return HOST_PIN
        raise NotNow(
            "now-projects-toolchain-unqualified", f"The guest's toolchain cannot be pinned. {problem}"
        )
