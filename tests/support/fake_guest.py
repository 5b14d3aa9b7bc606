"""A scripted guest on a real socket, for tests of the host that need to lose, delay or falsify a reply.

It keeps the real guest's limits and habits. A request that the real guest would misread goes in `offences`.
"""

import contextlib
import json
import socket
import struct
import threading
import uuid
import zlib
from dataclasses import dataclass, field, replace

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
        self.front = FINDER
        del self.processes[psn], self.dialogs[psn]

    def scene(self, armed):
        apps = [
            {"psn": f"0.{psn}", "name": name, "signature": creator, "front": psn == self.front}
            for psn, (name, creator) in dict(self.processes).items()
        ]
        if not armed or self.extension != "active":
            return {"version": 2, "apps": [app | {"error": "now_no_plane"} for app in apps]}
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
        menubar = {"app": "Tide", "menus": menus}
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
            raise No("project-not-found")
        else:
            tree = self.projects[projectID]
            listed, size = [("File", _file_row(*entry)) for entry in sorted(tree.items())], 2
            rows = [("Project", projectID), ("Digest", tree_digest(tree)), ("Files", len(tree))]
        following = cursor + size if cursor + size < len(listed) else -1
        return [*rows, *listed[cursor : cursor + size], ("Next", following)]

    def do_development_stage(self, action, candidateID, **given):
        named, candidate = [("Candidate", candidateID)], self.candidates.get(candidateID)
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
        if action == "start":
            if running:
                raise No("build-busy")
            if candidateID not in self.candidates and projectID not in self.projects:
                raise No("candidate-not-found" if candidateID else "project-not-found")
            self._tree = self.candidates[candidateID].tree if candidateID else self.projects[projectID]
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
        return [*(self.job or {"Job": "none", "State": "idle"}).items(), ("Transcript", "")]

    def _finish_build(self):
        source = b"".join(file.data for file in self._tree.values())
        if b"#error" in source:
            self.job["State"] = "failed"
            return
        digest = product_digest(ClassicFile(source, type="APPL", creator="TIDE"))
        self.job |= {"State": "succeeded", "Product": product_ref(digest), "Product digest": digest}
        self.candidates.get(self.job["Candidate"], Candidate()).built = True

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
        ]

    def do_menuact(self, menu, item, titleLeft, serialHi, serialLo):
        self.page_shown |= (menu, item, titleLeft, serialHi, serialLo) == (141, 13, 110, 0, NOW)
        return [("Dispatch", "dispatched")]

    def do_activate(self, serialHi, serialLo):
        if serialLo not in self.processes:
            raise No("no-such-process")
        self.front = serialLo
        return [("Outcome", "fronted")]

    def _owner(self, reference):
        for psn, ref in self.dialogs.items():
            if reference.endswith(ref):
                return psn
        raise No("element-stale")

    def do_ditemact(self, element, item):
        self.exit(self._owner(element))
        return [("Dispatch", "dispatched")]

    def do_winact(self, window, action):
        if action == "close":
            self.exit(self._owner(window))
        return [("Dispatch", "dispatched")]

    def do_key(self, code=None, char=None):
        return [("posted", "true")]

    def do_mirror(self):
        return {"schema": 1, "extension": {"lifecycle": self.extension}, "planes": []}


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
            assert value is not None and json.JSONDecoder().raw_decode(found.removeprefix(":"))[0] == value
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
        return reply and reply | {"id": message["id"]}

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
        return reply | {"output": {verb: rows}}

    def _send_bulk(self, family, request, data):
        self.send({"type": f"{family}.begin", "id": request["id"], "transfer": 7, "bytes": len(data)})
        for at in range(0, len(data), 8192):
            self.send(data[at : at + 8192], channel=1, flags=int(at + 8192 >= len(data)), transfer=7)
        return {"type": f"{family}.end", "transfer": 7, "ok": True}

    def _on_scene_request(self, request):
        document, self._armed = self.mac.scene(self._armed), True
        return self._send_bulk("scene", request, json.dumps(document | {"seq": request["id"]}).encode())

    def _on_process_list(self, request):
        listed = [
            {
                "name": name,
                "kind": "application",
                "creator": creator,
                "sizeKB": 512,
                "psnHigh": 0,
                "psnLow": psn,
            }
            | {"front": psn == self.mac.front, **({"isSelf": True} if psn == NOW else {})}
            for psn, (name, creator) in self.mac.processes.items()
        ]
        return {"type": "process.listing", **_page("processes", listed, request["cursor"])}

    def _on_process_quit(self, request):
        self.mac.exit(request["psnLow"])
        return {"type": "process.result", "ok": True, "outcome": "dispatched-but-unconfirmed"}

    def _on_file_get(self, request):
        project = request.get("developmentProject")
        file = (self.mac.projects[project] if project else self.mac.share).get(request["path"])
        if file is None:
            raise No("project-file-unavailable" if project else "not-found")
        assert request["container"] == "macbinary", "any other container drops a fork"
        stream = macbinary.encode(request["path"].rpartition("/" if project else ":")[2], file)
        return self._send_bulk("file", request, stream) | {"crc32": zlib.crc32(stream)}

    def _on_file_offer(self, offer):
        path = ":".join(filter(None, [offer["path"], offer["name"]]))
        if self._put:
            raise No("busy")
        if "developmentCandidate" in offer:
            candidate = self.mac.candidates.get(offer["developmentCandidate"])
            if candidate is None or candidate.sealed:
                raise No("candidate-unavailable")
            place, path = candidate.tree, path.replace(":", "/")
        else:
            place = self.mac.share
            self._require_folder(offer["path"], "io-error")
        if path in place:
            raise No("exists")
        self._put, self._reported = (offer, place, path, bytearray()), 0
        return {"type": "file.accept", "freeBytes": 80_000_000, "reservedBytes": offer["bytes"]}

    def _receive_bulk(self, payload):
        offer, _, _, received = self._put
        received += payload
        if not self._reported or len(received) - self._reported >= 8192:
            self._reported = max(1, len(received) - 100)  # Reports do not fall on frame boundaries.
            self.send({"type": "file.progress", "id": offer["id"], "received": self._reported})

    def _on_file_end(self, end):
        (offer, place, path, received), self._put = self._put, None
        stream = bytes(received)
        if not end["ok"] or (end["crc32"], offer["bytes"]) != (zlib.crc32(stream), len(stream)):
            return {"type": "file.done", "ok": False, "code": "corrupt" if end["ok"] else "cancelled"}
        plain = ClassicFile(stream, type=offer.get("fileType", "BINA"), creator=offer.get("creator", "ttxt"))
        place[path] = (
            replace(macbinary.decode(stream)[1], flags=0) if offer["container"] == "macbinary" else plain
        )
        return {"type": "file.done", "ok": True, "received": len(stream), "crc32": end["crc32"]}

    def _require_folder(self, path, code="not-found"):
        if path and self.mac.share.get(path, "missing") is not FOLDER:
            raise No(code)

    def _on_file_list(self, request):
        self._require_folder(request["path"])
        entries = [
            {"name": path.rpartition(":")[2], "kind": "folder" if file is FOLDER else "file"}
            | ({} if file is FOLDER else {"dataBytes": len(file.data), "rsrcBytes": len(file.resource)})
            for path, file in sorted(self.mac.share.items())
            if path.rpartition(":")[0] == request["path"]
        ]
        return {"type": "file.listing", **_page("entries", entries, request["cursor"])}

    def _place(self, path, items):
        self._require_folder(path.rpartition(":")[0])
        if path in self.mac.share:
            raise No("exists")
        self.mac.share |= {path + rest: file for rest, file in items.items()}
        return {"type": "file.result", "ok": True, "path": path}

    def _take(self, path):
        if path not in self.mac.share:
            raise No("not-found")
        inside = [name for name in self.mac.share if f"{name}:".startswith(f"{path}:")]
        return {name.removeprefix(path): self.mac.share.pop(name) for name in inside}

    def _on_file_mkdir(self, request):
        return self._place(request["path"], {"": FOLDER})

    def _on_file_move(self, request):
        if request["toPath"] in self.mac.share:
            raise No("exists")
        return self._place(request["toPath"], self._take(request["path"]))

    def _on_file_trash(self, request):
        name = request["path"].rpartition(":")[2]
        self.mac.trash[name] = self._take(request["path"])
        return {"type": "file.result", "ok": True, "path": request["path"], "trashedAs": name}

    def _on_file_restore(self, request):
        return self._place(request["toPath"], self.mac.trash.pop(request["trashedAs"]))


def _page(key, entries, cursor):
    return {key: entries[cursor - 1 : cursor + 15], "more": len(entries) > cursor + 15, "cursor": cursor + 16}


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
