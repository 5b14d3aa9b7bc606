"""The Mac behind `fake_guest`: its files, projects and processes, and the commands that act on them."""

import uuid
from dataclasses import dataclass, field

from macrig import ClassicFile
from macrig.classic.files import product_digest
from macrig.now.formats.ckproject import MANIFEST, Manifest, manifest_file
from macrig.now.formats.digests import product_ref, sha256, tree_digest

PIN = "mpw-00ab-0000cdef@structural-1"
FINDER, NOW = 1001, 1002
FOLDER = None
GUEST_PROJECT = "5f" * 16


class No(Exception):
    def __init__(self, code, rows=()):
        self.code, self.rows = code, list(rows)


@dataclass
class Candidate:
    tree: dict = field(default_factory=dict)
    sealed: bool = False
    built: bool = False


class Mac:
    """What outlasts a connection. Each `do_` method is a command, and gives its rows."""

    def __init__(self):
        self.share = {}
        self.trash = {}
        self.projects = {}
        self.backups = []
        self.candidates = {}
        self.job = None
        self.jobs_started = 0
        self.hold_builds = False
        self.page_shown = False
        self.extension = "active"
        self.processes = {FINDER: ("Finder", "MACS"), NOW: ("New Old World", "NOWo")}
        self.front = NOW
        self.dialogs = {}
        self.launches = 0

    def launch(self, name="Tide", creator="TIDE"):
        self.launches += 1
        psn = 2000 + self.launches
        self.processes[psn] = name, creator
        self.dialogs[psn] = str(uuid.uuid4())
        self.front = psn
        return psn

    def exit(self, psn):
        del self.processes[psn], self.dialogs[psn]
        if self.front == psn:
            self.front = next(reversed(self.processes))

    def scene(self, armed):
        apps = [
            {"psn": f"0.{psn}", "name": name, "signature": creator, "front": psn == self.front}
            for psn, (name, creator) in dict(self.processes).items()
        ]
        if not armed or self.extension != "active":
            unseen = [app if app["psn"] == f"0.{NOW}" else app | {"error": "now_no_plane"} for app in apps]
            return {"version": 2, "apps": unseen, "processes": apps, "windows": []}
        shown = {"enabled": True, "visible": True}
        windows = [
            {"psn": f"0.{psn}", "app": "Tide", "title": "Marée", "kind": 2, "front": psn == self.front}
            | {"visible": True, "ref": f"now-window-{ref}"}
            | {
                "dialogItems": [
                    {"number": 1, "title": "OK", "ref": f"now-element-{ref}", **shown},
                    {"number": 2, "title": "High tide", **shown, "enabled": False},
                ]
            }
            for psn, ref in dict(self.dialogs).items()
        ]
        menus = [
            {"title": title, "id": 128 + n, "left": 10 + 28 * n, "apple": n == 0}
            | {"items": [{"title": item, "index": 1, "enabled": True}]}
            for n, (title, item) in enumerate([("", "Calculator"), ("File", "Close")])
        ]
        menubar = {"app": self.processes[self.front][0], "menus": menus}
        return {"version": 2, "apps": apps, "processes": apps, "windows": windows, "menubar": menubar}

    def do_development(self):
        toolchain, version = PIN.split("@")
        rows = {
            "Projects": "chosen",
            "Toolchain": toolchain,
            "Version": version,
            "Qualification": "qualified",
        }
        return [*rows.items(), ("ToolServer", "found"), ("MrC", "found")]

    def do_development_project(self, action=None, projectID=None, cursor=0):
        if action == "catalog":
            listed, size, rows = [("Project", f"{key}|Tide") for key in self.projects], 8, []
        elif projectID not in self.projects:
            raise No("project-unavailable")
        else:
            tree = self.projects[projectID]
            listed, size = [("File", _file_row(*entry)) for entry in sorted(tree.items())], 2
            rows = [("Project", projectID), ("Digest", tree_digest(tree)), ("Files", len(tree))]
        following = cursor + size if cursor + size < len(listed) else -1
        return [*rows, *listed[cursor : cursor + size], ("Next", following)]

    def do_development_stage(self, action, candidateID, **given):
        named, candidate = [("Candidate", candidateID)], self.candidates.get(candidateID)
        if action not in ("prepare", "status", "discard", "finalize", "promote"):
            raise No("invalid-arguments")
        if (action == "prepare") != (candidate is None):
            raise No("candidate-unavailable", named)
        if action == "prepare":
            self.candidates[candidateID] = Candidate()
            return [*named, ("State", "prepared")]
        digest = tree_digest(candidate.tree)
        if action == "status":
            return [*named, ("State", "present")]
        if action == "discard":
            del self.candidates[candidateID]
            return [*named, ("State", "discarded")]
        if action == "finalize":
            measured = {"expectedDigest": digest, "expectedFiles": len(candidate.tree)}
            if candidate.sealed or given != measured:
                raise No("candidate-unavailable", named)
            candidate.sealed = True
            return [*named, ("State", "verified"), ("Digest", digest), ("Files", len(candidate.tree))]
        project = _manifest(candidate.tree)["id"]
        if not candidate.built or project not in self.projects:
            raise No("candidate-unavailable", named)
        previous = tree_digest(self.projects[project])
        if previous != given["baseGuestDigest"]:
            raise No("guest-diverged", [("Current digest", previous)])
        self.backups.append(self.projects[project])
        self.projects[project] = self.candidates.pop(candidateID).tree
        return [*named, ("State", "promoted"), ("Previous digest", previous), ("Promoted digest", digest)]

    def do_development_build(self, action, candidateID=None, projectID=None):
        running = self.job and self.job["State"] == "running"
        if action not in ("start", "status", "cancel") or (
            action == "start" and bool(candidateID) == bool(projectID)
        ):
            raise No("invalid-arguments")
        if action == "start":
            if running:
                raise No("build-busy")
            if candidateID not in self.candidates and projectID not in self.projects:
                raise No("candidate-not-found" if candidateID else "project-not-found")
            self._tree = self.candidates[candidateID].tree if candidateID else self.projects[projectID]
            if _manifest(self._tree)["toolchain"] != PIN:
                raise No("toolchain-pin-mismatch")
            self.jobs_started += 1
            self.job = {"Job": f"build-{self.jobs_started:016x}", "State": "running", "Actions": "0 of 1"}
            self.job |= {"Project": _manifest(self._tree)["id"], "Candidate": candidateID or "active"}
            self.job |= {"Toolchain": PIN, "Source digest": tree_digest(self._tree), "Product": "unavailable"}
        elif action == "cancel":
            if not running:
                raise No("no-active-build")
            self.job["State"] = "cancelled"
        elif running and self.page_shown and not self.hold_builds:
            self._finish_build()
        idle = {"Job": "none", "State": "idle", "Actions": "0 of 0", "Project": "none", "Candidate": "active"}
        idle |= {"Toolchain": "none@none", "Source digest": "unavailable", "Product": "unavailable"}
        return [*(self.job or idle).items(), ("Transcript", "")]

    def _finish_build(self):
        source = b"".join(file.data for file in self._tree.values())
        candidate = self.candidates.get(self.job["Candidate"], Candidate(sealed=True))
        if b"#error" in source or candidate.built or not candidate.sealed:
            self.job["State"] = "failed"
            return
        digest = product_digest(ClassicFile(source, type="APPL", creator="TIDE"))
        self.job |= {"State": "succeeded", "Actions": "1 of 1", "Product": product_ref(digest)}
        self.job |= {
            "Forks": f"{len(source)} data, 0 resource",
            "Product digest": digest,
            "Type/creator": "APPL/TIDE",
        }
        candidate.built = True

    def _launch_product(self, reference):
        if not self.job or self.job["Product"] != reference:
            raise No("product-changed")
        self.launch()
        return [(label, self.job[label]) for label in ("Product", "Product digest")]

    def do_development_run(self, productRef):
        return [*self._launch_product(productRef), ("Launch", "accepted and process identity matched")]

    def do_development_test(self, productRef):
        product = self._launch_product(productRef)
        rows = {"Schema": "ckproject.test-receipt/1", "Test": f"test-{self.launches:016x}", "Toolchain": PIN}
        rows |= {"Project": self.job["Project"], "Action": "launch", "Assertion": "process-identity"}
        return [
            *product,
            *(rows | {"Timeout": "15 seconds", "Artifacts": "never", "State": "succeeded"}).items(),
            ("Result", "exact process identity matched"),
        ]

    def _require_extension(self):
        if self.extension == "absent":
            raise No("act-plane-absent")

    def do_menuact(self, menu, item, titleLeft, serialHi, serialLo):
        if serialLo not in self.processes:
            raise No("no-such-process")
        if serialLo == NOW:
            self.page_shown |= (menu, item) == (141, 13)
            return [("Dispatch", "dispatched")]
        self._require_extension()
        if menu not in (128, 129):
            raise No("menu-absent")
        if item != 1:
            raise No("menu-item-absent")
        if titleLeft != 10 + 28 * (menu - 128):
            raise No("menu-title-moved")
        if serialLo != self.front:
            raise No("act-not-taken")
        return [("Dispatch", "dispatched")]

    def do_activate(self, serialHi, serialLo):
        if serialLo not in self.processes:
            raise No("no-such-process")
        outcome, self.front = "already-front" if self.front == serialLo else "fronted", serialLo
        return [("Outcome", outcome)]

    def _owner(self, reference):
        for psn, ref in self.dialogs.items():
            if reference.endswith(ref):
                return psn
        raise No("element-not-found")

    def do_ditemact(self, element, item):
        owner = self._owner(element)
        if item != 1:
            raise No("not-a-control-item" if item == 2 else "element-not-found")
        if owner == self.front:
            self.exit(owner)
        else:  # It is a click, and a click on a window that is behind only brings it forward.
            self.front = owner
        return [("Dispatch", "dispatched")]

    def do_winact(self, window, action, **geometry):
        owner = self._owner(window)
        if action == "close" and owner != self.front:
            raise No("act-not-taken")
        if action == "close":
            self.exit(owner)
        return [("Dispatch", "dispatched")]

    def do_key(self, named=None, code=None, char=None, mods=0):
        if mods:
            raise No("unsupported")
        if (
            (named, code, char) == (None, None, None)
            or not 0 <= (code or 0) < 128
            or not 0 <= (char or 0) < 256
        ):
            raise No("bad-request")
        return [("posted", "true")]

    def do_elements(self):
        return {"scope": "front", "processes": [], "count": 0, "truncated": False, "live": 0}

    def do_mirror(self):
        return {
            "schema": 1,
            "extension": {"lifecycle": self.extension},
            "policy": {"enabled": True},
            "planes": [],
        }


def _manifest(tree):
    return Manifest.parse(tree[MANIFEST].data, ("guest",))


def _file_row(path, file):
    forks = f"{sha256(file.data)}|{sha256(file.resource)}|{len(file.resource)}"
    return f"{path}|{forks}|{file.type}|{file.creator}|{file.flags:04x}"


def guest_tree():
    """A project as someone would make it on the guest."""
    records = [
        f"id={GUEST_PROJECT}",
        "name=Tide",
        "target=application",
        "configuration=debug",
        f"toolchain={PIN}",
    ]
    records += ["product=Build/Tide", "type=APPL", "creator=TIDE"]
    files = {"Main.c": ClassicFile(b"int main;\r", b"window position"), "Notes/Read Me": ClassicFile(b"hi")}
    for path in files:
        records += [f"file={path}", f"file-info=TEXT|MPS |0000|{path}"]
    return files | {MANIFEST: manifest_file("\n".join(["CKPROJECT 1", *records, ""]).encode())}
