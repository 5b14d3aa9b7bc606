"""The project store. Commits never change and are never removed, so every old tree stays readable."""

import json
import secrets

from pydantic import BaseModel

from macrig.classic.files import MacFile, Tree
from macrig.now.formats.digests import sha256, tree_digest
from macrig.now.host.contract import arguments
from macrig.now.host.contract.base import timestamp
from macrig.now.host.contract.results import GuestState, Home, Project, Revision, Workspace
from macrig.now.host.projects.edits import apply_changes, failed, new_tree, read_manifest
from macrig.now.host.refusal import Refusal
from macrig.now.host.store import Store, Table


class Commit(BaseModel):
    id: str
    parent: str | None
    digest: str
    files: dict[str, tuple[str, str, str, str, int]]
    """By path: the digests of both forks, type, creator and flags."""


class ProjectStore:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._commits = Table(store, "commit", Commit)
        self._projects = Table(store, "project", Project)
        self._revisions = Table(store, "revision", Revision)
        self._workspaces = Table(store, "workspace", Workspace)
        self._guest_bases = Table(store, "guest-base", Revision)

    def projects(self) -> list[Project]:
        return sorted(self._projects.tagged(), key=lambda project: project.name.casefold())

    def project(self, project_id: str) -> Project:
        if project := self._projects.get(project_id):
            return project
        raise Refusal("now-projects-project-not-found", f"This host has no project {project_id}.")

    def workspace(self, workspace_id: str) -> Workspace:
        if workspace := self._workspaces.get(workspace_id):
            return workspace
        raise Refusal("now-projects-workspace-not-found", f"This host has no workspace {workspace_id}.")

    def history(self, project_id: str) -> list[Revision]:
        return self._revisions.tagged(self.project(project_id).project_id)

    def tree(self, commit: str) -> Tree:
        blob = self._store.blob
        return {
            path: MacFile(blob(data), blob(resource), kind, creator, flags)
            for path, (data, resource, kind, creator, flags) in self._commits[commit].files.items()
        }

    def create(self, request: arguments.CreateProject, pin: str) -> tuple[Project, Revision]:
        project_id = secrets.token_hex(16)
        tree = new_tree(project_id, request.name, pin, request.changes)
        return self._add_revision(project_id, tree, "Create the project", "host", "notApplicable")

    def apply(self, request: arguments.ApplyToProject) -> tuple[Project, Revision]:
        project = self.project(request.project_id)
        if project.revision != request.expected_revision:
            problem = f"The project is at revision {project.revision}, not {request.expected_revision}."
            raise Refusal("now-projects-revision-conflict", problem)
        tree = apply_changes(self.tree(project.commit), request.changes)
        state: GuestState = "stale" if project.home == "guest" else "notApplicable"
        return self._add_revision(project.project_id, tree, request.message, project.home, state)

    def open_workspace(self, project_id: str) -> Workspace:
        project = self.project(project_id)
        if project.workspace_id:
            return self.workspace(project.workspace_id)
        base = self._guest_bases.get(project_id)
        workspace = Workspace(
            workspace_id=f"workspace-{secrets.token_hex(8)}",
            project_id=project_id,
            base_revision=project.revision,
            base_guest_digest=base.content_digest if base else None,
            current_commit=project.commit,
            content_digest=project.content_digest,
            lifecycle="active",
        )
        return self._put_workspace(workspace)

    def apply_to_workspace(self, request: arguments.ApplyToWorkspace) -> Workspace:
        workspace = self.workspace(request.workspace_id)
        if workspace.lifecycle != "active":
            raise failed(f"The workspace is {workspace.lifecycle}. Open a new one.")
        if workspace.current_commit != request.expected_commit:
            problem = f"The workspace is at commit {workspace.current_commit}, not {request.expected_commit}."
            raise Refusal("now-projects-commit-conflict", problem)
        tree = apply_changes(self.tree(workspace.current_commit), request.changes)
        commit = self.commit(tree, workspace.current_commit)
        return self._put_workspace(workspace, current_commit=commit.id, content_digest=commit.digest)

    def discard_workspace(self, workspace_id: str) -> None:
        workspace = self.workspace(workspace_id)
        if workspace.lifecycle != "active":
            return
        # After a newer import its work could never be promoted, and it would block the project for good.
        base = self._guest_bases.get(workspace.project_id)
        outdated = base is not None and base.content_digest != workspace.base_guest_digest
        if self._has_own_work(workspace) and not outdated:
            problem = (
                "The workspace holds changes that were not promoted. Promote them, or undo them with apply."
            )
            raise Refusal("now-projects-unpromoted-workspace", problem)
        self._put_workspace(workspace, lifecycle="discarded")

    def record_guest_tree(self, project_id: str, tree: Tree, message: str) -> Project:
        """Record `tree` as the guest's active project, adding a revision only if it differs from the last."""
        known = self._projects.get(project_id)
        if known and known.home != "guest":
            raise Refusal("now-development-project-unavailable", "A host-home project already has that ID.")
        if known and known.content_digest == tree_digest(tree):
            project, revision = self._put_project(known, guest_state="verified"), self.history(project_id)[-1]
        else:
            project, revision = self._add_revision(project_id, tree, message, "guest", "verified")
        self._guest_bases.put(project_id, revision)
        return project

    def record_promotion(self, workspace_id: str, commit: str, message: str) -> None:
        project_id = self.workspace(workspace_id).project_id
        project = self.record_guest_tree(project_id, self.tree(commit), message)
        workspace = self.workspace(workspace_id)
        if workspace.lifecycle != "active":
            return
        if workspace.content_digest == project.content_digest:
            self._put_workspace(workspace, lifecycle="promoted")
        else:
            # It was edited after staging. That work stays open, on top of what was promoted.
            self._put_workspace(
                workspace, base_revision=project.revision, base_guest_digest=project.content_digest
            )

    def record_guest_digest(self, project_id: str, digest: str) -> None:
        project = self.project(project_id)
        edited = project.workspace_id and self._has_own_work(self.workspace(project.workspace_id))
        changed = "divergent" if edited else "dirtyOnGuest"
        same = digest == self._guest_bases[project_id].content_digest
        self._put_project(project, guest_state="verified" if same else changed)

    def _has_own_work(self, workspace: Workspace) -> bool:
        base = self._revisions[f"{workspace.project_id}/{workspace.base_revision}"]
        return workspace.content_digest != base.content_digest

    def commit(self, tree: Tree, parent: str | None) -> Commit:
        blob = self._store.put_blob
        files = {
            path: (blob(file.data), blob(file.resource), file.type, file.creator, file.flags)
            for path, file in tree.items()
        }
        commit_id = sha256(json.dumps([parent, files], sort_keys=True).encode())[:40]
        return self._commits.put(
            commit_id, Commit(id=commit_id, parent=parent, digest=tree_digest(tree), files=files)
        )

    def _add_revision(
        self, project_id: str, tree: Tree, message: str, home: Home, guest_state: GuestState
    ) -> tuple[Project, Revision]:
        old = self._projects.get(project_id)
        commit = self.commit(tree, old.commit if old else None)
        revision = Revision(
            revision=old.revision + 1 if old else 1,
            commit=commit.id,
            parent=commit.parent,
            content_digest=commit.digest,
            message=message,
            committed_at=timestamp(),
        )
        self._revisions.put(f"{project_id}/{revision.revision}", revision, project_id)
        project = Project(
            project_id=project_id,
            name=read_manifest(tree)["name"],
            home=home,
            revision=revision.revision,
            commit=commit.id,
            content_digest=commit.digest,
            guest_state=guest_state,
            workspace_id=old.workspace_id if old else None,
        )
        return self._put_project(project), revision

    def _put_project(self, project: Project, **changed: object) -> Project:
        return self._projects.put(project.project_id, project.model_copy(update=changed))

    def _put_workspace(self, workspace: Workspace, **changed: object) -> Workspace:
        workspace = workspace.model_copy(update=changed)
        active = workspace.workspace_id if workspace.lifecycle == "active" else None
        self._put_project(self.project(workspace.project_id), workspace_id=active)
        return self._workspaces.put(workspace.workspace_id, workspace)
