"""A scripted guest on a real socket, for tests of the host that need to lose, delay or falsify a reply.

It keeps the real guest's limits and habits. A request that the real guest would misread goes in `offences`.
tests/now/wire/test_guests.py runs against both it and the reference guest: add a verb or a habit there too.
"""

import contextlib
import itertools
import json
import socket
import struct
import threading
import zlib
from dataclasses import replace

from macrig import ClassicFile
from macrig.base.errors import InputError
from macrig.classic import macbinary
from macrig.now.formats.digests import sha256

from support.fake_mac import FINDER, FOLDER, NOW, Mac, No

HELLO = {
    "type": "hello",
    "contract": 2,
    "side": "guest",
    "version": "0.2.0",
    "name": "Lab Mac",
    "build": "b" * 64,
}
FREE_BYTES, MODIFIED = 80_000_000, 3_100_000_000


def frame(payload, channel=0, flags=0, transfer=0):
    payload = json.dumps(payload).encode() if isinstance(payload, dict) else payload
    return struct.pack(">BBHI", channel, flags, transfer, len(payload)) + payload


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
