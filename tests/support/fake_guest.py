"""A scripted guest on a real socket, for tests of the host that need to lose, delay or falsify a reply.

It keeps the real guest's limits and habits. A request that the real guest would misread goes in `offences`.
tests/wire/test_guests.py runs against both it and the reference guest: add a verb or a habit there too.
"""

import contextlib
import itertools
import json
import socket
import struct
import threading
import uuid
import zlib
from dataclasses import dataclass, field, replace

from macrig.base.errors import InputError
from macrig.classic import macbinary
from macrig.classic.ckproject import MANIFEST, Manifest, manifest_file
from macrig.classic.digests import product_digest, product_ref, sha256, tree_digest
from macrig.classic.files import ClassicFile

PIN = "mpw-00ab-0000cdef@structural-1"
HELLO = {
    "type": "hello",
    "contract": 2,
    "side": "guest",
    "version": "0.2.0",
    "name": "Lab Mac",
    "build": "b" * 64,
}
FINDER, NOW = 1001, 1002
FOLDER = None
FREE_BYTES, MODIFIED = 80_000_000, 3_100_000_000
GUEST_PROJECT = "5f" * 16


def frame(payload, channel=0, flags=0, transfer=0):
    payload = json.dumps(payload).encode() if isinstance(payload, dict) else payload
    return struct.pack(">BBHI", channel, flags, transfer, len(payload)) + payload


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


class FakeGuest:
    """One Mac and its latest connection. A request's *key* is its type, or `verb` or `verb:action`."""

    def __init__(self, **hello):
        self.mac = Mac()
        self.hello = HELLO | hello
        self.requests = []
        self.offences = []
        self.faults = {}
        """By key, used once: `lose-request` or `lose-reply` hang up; `hold` keeps the reply for `release`."""
        self.scripts = {}
        """By key: a function that is given the honest command, and is called in its place."""
        self._held = []
        self._socket = None
        self._sending = threading.Lock()

    def dial(self, port):
        self.hang_up()
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._armed, self._put, self._held = False, None, []
        self.send(self.hello)
        self._thread = threading.Thread(target=self._serve, args=(self._socket,), daemon=True)
        self._thread.start()

    def hang_up(self):
        if self._socket:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            self._thread.join()
            self._socket.close()
            self._socket = None

    def send(self, message, **header):
        with self._sending:
            self._socket.sendall(frame(message, **header))

    def release(self):
        self.send(self._held.pop(0))

    @property
    def holding(self):
        return bool(self._held)

    def seen(self, key):
        return [request for name, request in list(self.requests) if name == key]

    def _serve(self, connection):
        with contextlib.suppress(OSError), connection.makefile("rb") as stream:
            while len(header := stream.read(8)) == 8:
                channel, _, _, length = struct.unpack(">BBHI", header)
                payload = stream.read(length)
                try:
                    self._receive_bulk(payload) if channel else self._receive(payload.decode("ascii"))
                except OSError:
                    raise
                except Exception as error:
                    self.offences.append(f"{error!r} on {payload[:200]}")

    def _receive(self, text):
        message = json.loads(text)
        args = message.get("args", {})
        assert len(text) < 4100, "the guest discards a frame this long"
        for name, value in [*message.items(), *args.items()]:
            found = text[text.index(f'"{name}"') + len(name) + 2 :]
            assert (
                value is not None
                and json.JSONDecoder().raw_decode(found.removeprefix(":").lstrip())[0] == value
            )
        kind = message["type"]
        key = (
            ":".join(filter(None, [message["name"], args.get("action")]))
            if kind == "command.request"
            else kind
        )
        self.requests.append((key, args or message))
        fault = self.faults.pop(key, None)
        reply = None if fault == "lose-request" else self._answer(kind, key, message)
        if fault == "hold":
            self._held.append(reply)
        elif fault:
            self._socket.shutdown(socket.SHUT_RDWR)
        elif reply:
            self.send(reply)

    def _answer(self, kind, key, message):
        if kind == "command.request":
            return self._command(key, message) | {"type": "command.result", "id": message["id"]}
        handler = getattr(self, f"_on_{kind.replace('.', '_')}", lambda _: None)
        try:
            reply = handler(message)
        except No as refusal:
            changing = kind in ("file.mkdir", "file.move", "file.trash", "file.restore")
            reply = {"type": "file.result", "ok": False} if changing else {"type": "file.refuse"}
            reply |= {"code": refusal.code, "reason": "No."}
        return reply and {"id": message.get("id")} | reply

    def _command(self, key, message):
        verb = message["name"]

        def honest():
            if command := getattr(self.mac, f"do_{verb.replace('-', '_')}", None):
                return command(**message.get("args", {}))
            raise No("unknown-command")

        try:
            output, reply = self.scripts[key](honest) if key in self.scripts else honest(), {"ok": True}
        except No as refusal:
            output, reply = refusal.rows, {"ok": False, "error": {"code": refusal.code, "message": "No."}}
        rows = output if isinstance(output, dict) else [[label, str(value)] for label, value in output]
        return reply | ({"output": {verb: rows}} if rows else {})

    def _send_bulk(self, family, request, data, **facts):
        self.send(
            {"type": f"{family}.begin", "id": request["id"], "transfer": 7, "bytes": len(data), **facts}
        )
        for at in range(0, len(data), 8192):
            self.send(data[at : at + 8192], channel=1, flags=int(at + 8192 >= len(data)), transfer=7)
        return {"type": f"{family}.end", "transfer": 7, "ok": True}

    def _on_scene_request(self, request):
        if self._put:
            return {"type": "scene.end", "ok": False, "reason": "A transfer is running."}
        document, self._armed = self.mac.scene(self._armed), True
        return self._send_bulk("scene", request, json.dumps(document | {"seq": request["id"]}).encode())

    def _on_process_list(self, request):
        listed = [
            {
                "name": name,
                "kind": "finder" if psn == FINDER else "application",
                "code": "FNDR" if psn == FINDER else "APPL",
                "creator": creator,
                "sizeKB": 512,
                "psnHigh": 0,
                "psnLow": psn,
            }
            | {"front": psn == self.mac.front, **({"isSelf": True} if psn == NOW else {})}
            for psn, (name, creator) in self.mac.processes.items()
        ]
        return {"type": "process.listing", **_page("processes", listed, request.get("cursor", 1))}

    def _on_process_front(self, request):
        self.mac.front = request["psnLow"]
        return {"type": "process.result", "ok": True}

    def _on_process_quit(self, request):
        psn = request["psnLow"]
        if psn == NOW or psn not in self.mac.processes:
            return {"type": "process.result", "ok": False, "outcome": "refused", "reason": "No."}
        if psn != FINDER:
            self.mac.exit(psn)
        return {"type": "process.result", "ok": True, "outcome": "dispatched-but-unconfirmed"}

    def _on_file_get(self, request):
        if self._put:
            raise No("busy")
        if request.get("offset", 0) > 0:
            raise No("changed")
        project, path = request.get("developmentProject"), request["path"]
        if project and (project not in self.mac.projects or path.startswith("Build/")):
            raise No("project-file-unavailable")
        file = (
            self.mac.projects[project].get(path) if project else self.mac.share.get(path := self._item(path))
        )
        if file is None:
            raise No("not-found")
        name, container = path.rpartition("/" if project else ":")[2], request.get("container", "auto")
        if container == "auto":
            container = "macbinary" if file.resource and not file.data else "data"
        stream = macbinary.encode(name, file) if container == "macbinary" else file.data
        end = self._send_bulk("file", request, stream, name=name, container=container, **_file_facts(file))
        return end | {"crc32": zlib.crc32(stream)}

    def _on_file_offer(self, offer):
        if self._put:
            raise No("busy")
        path = self._item(":".join(filter(None, [offer.get("path"), offer["name"]])))
        folder = path.rpartition(":")[0]
        if not 0 <= offer["bytes"] <= FREE_BYTES:
            raise No("too-big")
        if "developmentCandidate" in offer:
            candidate = self.mac.candidates.get(offer["developmentCandidate"])
            if candidate is None or candidate.sealed:
                raise No("candidate-unavailable")
            place, path = candidate.tree, path.replace(":", "/")
        else:
            place = self.mac.share
            if folder and offer.get("createParents", True):
                for parent in itertools.accumulate(folder.split(":"), "{}:{}".format):
                    place.setdefault(parent, FOLDER)
            self._require_folder(folder, "io-error")
        if path in place and not offer.get("overwrite"):
            raise No("exists")
        self._put, self._reported = (offer, place, path, bytearray()), 0
        accept = {"type": "file.accept", "staging": "same-folder-temp"}
        return accept | {"freeBytes": FREE_BYTES, "reservedBytes": offer["bytes"]}

    def _report(self, received):
        self._reported = received
        self.send({"type": "file.progress", "id": self._put[0]["id"], "received": received})

    def _fail_put(self, code):
        (offer, _, _, received), self._put = self._put, None
        failure = {"type": "file.done", "id": offer["id"], "ok": False, "code": code, "reason": "No."}
        return failure | {"received": len(received), "cleanup": "temp-discarded"}

    def _receive_bulk(self, payload):
        if not self._put:
            return
        offer, _, _, received = self._put
        received += payload
        if len(received) > offer["bytes"]:
            self.send(self._fail_put("io-error"))
        elif not self._reported or len(received) - self._reported >= 8192:
            self._report(max(1, len(received) - 100))  # Reports do not fall on frame boundaries.

    def _on_file_cancel(self, _):
        return self._put and self._fail_put("cancelled")

    def _on_file_end(self, end):
        if not self._put:
            return None
        offer, place, path, received = self._put
        stream, crc = bytes(received), zlib.crc32(received)
        if not end["ok"]:
            return self._fail_put("cancelled")
        if len(stream) != offer["bytes"]:
            return self._fail_put("io-error")
        if end.get("crc32", crc) != crc:
            return self._fail_put("corrupt")
        file = ClassicFile(stream, type=offer.get("fileType", "BINA"), creator=offer.get("creator", "ttxt"))
        if offer.get("container") == "macbinary":
            try:
                file = replace(macbinary.decode(stream)[1], flags=0)
            except InputError:
                return self._fail_put("io-error")
        place[path] = file
        self._report(len(stream))
        self._put = None
        done = {"type": "file.done", "ok": True, "received": len(stream), "crc32": crc}
        return done | {"finalization": "same-folder-rename", "cleanup": "temp-renamed"}

    def _item(self, path):
        """The path as the share spells it, since HFS ignores case."""
        folder, colon, name = path.rpartition(":")
        if not 0 < len(name) <= 31:
            raise No("bad-path")
        path = f"{self._item(folder)}:{name}" if colon else name
        return next((known for known in self.mac.share if known.lower() == path.lower()), path)

    def _require_folder(self, path, code="not-found"):
        if path and self.mac.share.get(path, "missing") is not FOLDER:
            raise No(code)

    def _on_file_list(self, request):
        folder = self._item(request["path"]) if request.get("path") else ""
        self._require_folder(folder)
        entries = [
            {"name": path.rpartition(":")[2], "modified": MODIFIED, "identity": sha256(path.encode())[:16]}
            | ({"kind": "folder"} if file is FOLDER else {"kind": "file", **_file_facts(file)})
            for path, file in sorted(self.mac.share.items())
            if path.rpartition(":")[0] == folder
        ]
        listing = {"type": "file.listing", "path": request.get("path", ""), "freeBytes": FREE_BYTES}
        return (
            listing
            | _page("entries", entries, request.get("cursor", 1))
            | ({} if folder else {"root": "Macintosh HD:"})
        )

    def _vacancy(self, path, overwrite=False):
        path = self._item(path)
        self._require_folder(path.rpartition(":")[0])
        if path in self.mac.share and not overwrite:
            raise No("exists")
        return path

    def _existing(self, path):
        if (path := self._item(path)) not in self.mac.share:
            raise No("not-found")
        return path

    def _place(self, path, items):
        self.mac.share |= {path + rest: file for rest, file in items.items()}
        return {"type": "file.result", "ok": True, "path": path}

    def _take(self, path):
        inside = [name for name in self.mac.share if f"{name}:".startswith(f"{path}:")]
        return {name.removeprefix(path): self.mac.share.pop(name) for name in inside}

    def _on_file_mkdir(self, request):
        return self._place(self._vacancy(request["path"]), {"": FOLDER})

    def _on_file_move(self, request):
        source, target = (
            self._existing(request["path"]),
            self._vacancy(request["toPath"], request.get("overwrite")),
        )
        if f"{target}:".startswith(f"{source}:") or self.mac.share.get(target, "vacant") is FOLDER:
            raise No("io-error")
        return self._place(target, self._take(source))

    def _on_file_trash(self, request):
        path = self._existing(request["path"])
        name = path.rpartition(":")[2]
        names = itertools.chain([name], (f"{name} {copy}" for copy in itertools.count(2)))
        name = next(name for name in names if name not in self.mac.trash)
        self.mac.trash[name] = self._take(path)
        return {"type": "file.result", "ok": True, "path": request["path"], "trashedAs": name}

    def _on_file_restore(self, request):
        if request["trashedAs"] not in self.mac.trash:
            raise No("not-found")
        return self._place(self._vacancy(request["toPath"]), self.mac.trash.pop(request["trashedAs"]))


def _file_facts(file):
    sizes = {"dataBytes": len(file.data), "rsrcBytes": len(file.resource)}
    return sizes | {"fileType": file.type, "creator": file.creator, "modified": MODIFIED}


def _page(key, entries, cursor):
    page = entries[cursor - 1 : cursor + 15]
    return {key: page, "more": len(entries) > cursor + 15, "cursor": cursor + len(page)}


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
