"""The guest's side of the wire, asked of both the Python stand-in and the reference guest's C.

Every verb and habit that the stand-in has is tested here, so that the two cannot drift apart.
"""

import contextlib
import dataclasses
import json
import socket
import zlib

import pytest
from macrig import ClassicFile
from macrig.classic import macbinary
from macrig.disk.reference import EXTENSION
from macrig.now.formats.digests import sha256, tree_digest
from macrig.now.formats.receipts import BuildReceipt, Environment, TestReceipt
from macrig.now.wire.scene import Scene
from support.bare_guest import PATIENCE, Host, refused
from support.fake_guest import FakeGuest
from support.guest_desk import Application, forth_application
from support.guest_projects import PROJECT_ID, build, project, stage, status, text
from support.native_guest import ask

NOTE = ClassicFile(b"data", b"resources", "TEXT", "ttxt")
# The stand-in's one application, for the reference guest.
TIDE = forth_application(
    "\n".join(
        [
            *(ask("menu"), ask("item", "Calculator"), ask("menu", "File"), ask("item", "Close")),
            ask("window", "Marée", 1, box=(0, 0, 200, 100)),
            ask("part", "OK", 0, box=(10, 10, 60, 20)),
            ask("part", "High tide", 6, box=(10, 40, 100, 20)),
            *(ask("show", first="@4"), ask("event")),
        ]
    ),
    "TIDE",
)


class StandIn:
    def __init__(self, running, extension):
        self.guest = FakeGuest()
        self.guest.mac.extension = "active" if extension else "absent"
        self.running, self.listener = running, running.enter_context(socket.create_server(("127.0.0.1", 0)))
        running.callback(self.guest.hang_up)

    def connect(self):
        self.guest.dial(self.listener.getsockname()[1])
        channel = self.running.enter_context(self.listener.accept()[0])
        channel.settimeout(PATIENCE)
        channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.host = Host(channel)

    def take_offences(self):
        offences, self.guest.offences = self.guest.offences, []
        return offences

    def sleep(self, seconds):
        """It has no clock."""

    def launch(self):
        self.guest.mac.launch()

    def add_project(self, name, tree):
        self.guest.mac.projects[name] = tree

    def backup(self, candidate, path):
        return self.guest.mac.backups[-1][path]


class Reference:
    def __init__(self, running, guest):
        self.guest = running.enter_context(guest)
        self.sleep = guest.sleep

    def connect(self):
        self.host = self.guest.connect()

    def take_offences(self):
        return []

    def launch(self):
        self.host.put("Tide", TIDE, overwrite=True)
        self.host.command("launch", target="Tide")

    def add_project(self, name, tree):
        for path, file in tree.items():
            self.host.put(f"Projects:{name[-8:]}:{path.replace('/', ':')}", file)

    def backup(self, candidate, path):
        return self.host.get(f"Projects:.NOW Backups:backup-{candidate[-16:]}:{path}")


@pytest.fixture
def extension():
    return True


@pytest.fixture(params=["stand-in", "reference"])
def guest(request, extension):
    with contextlib.ExitStack() as running:
        if request.param == "stand-in":
            guest = StandIn(running, extension)
        else:
            disk = [] if extension else [request.getfixturevalue("make_disk")({EXTENSION: None})]
            guest = Reference(running, request.getfixturevalue("native")(*disk))
        guest.connect()
        yield guest
    assert guest.take_offences() == []


@pytest.fixture
def host(guest):
    guest.host.ask("file.mkdir", path="Work")
    return guest.host


def redial(guest):
    guest.host.channel.close()
    guest.connect()
    return guest.host


# The connection


def test_the_hello(host):
    assert [host.hello[key] for key in ("type", "contract", "side", "version")] == [
        "hello",
        2,
        "guest",
        "0.2.0",
    ]


def test_unknown_types_and_pings_are_ignored_and_unknown_commands_refused(host):
    host.send({"type": "update.offer", "id": 90})
    host.send({"type": "ping", "id": 91})
    host.tell("command.request", name="script")
    reply = host.reply()
    assert (reply["id"], reply["error"]["code"], "output" in reply) == (
        host.last_id,
        "unknown-command",
        False,
    )


@pytest.mark.long
def test_keys_may_come_in_any_order(host):
    host.send(b'{"args":{"action":"status"}, "id": 3,"name":"development-build","type":"command.request"}')
    assert dict(host.reply()["output"]["development-build"])["State"] == "idle"


@pytest.mark.parametrize(("size", "answered"), [(4099, True), (4100, False), (32768, False)])
def test_a_long_control_frame_is_discarded_without_a_word(guest, host, size, answered):
    host.send(b'{"type":"process.list","id":5}'.ljust(size))
    host.send({"type": "process.list", "id": 6})
    assert host.reply()["id"] == (5 if answered else 6)
    guest.take_offences()


def test_a_value_that_spells_a_later_key_hides_it(guest, host):
    """The reference guest misreads the request, and the stand-in reports it."""
    host.put_stream("Work:Plain", b"", container="data")
    host.send(json.dumps({"type": "file.trash", "id": 9, "note": "path", "path": "Work:Plain"}).encode())
    host.send({"type": "process.list", "id": 10})
    if (reply := host.reply())["id"] == 9:
        assert (reply["code"], host.reply()["id"]) == ("bad-path", 10)
    else:
        assert guest.take_offences()
    assert names(host, "Work") == ["Plain"]


# Files


def names(host, path):
    return [entry["name"] for entry in host.ask("file.list", path=path)["entries"]]


def test_both_forks_come_back_under_any_case_but_finder_flags_are_dropped(host):
    host.put("Café:Deep:Note", dataclasses.replace(NOTE, flags=0x4100))
    assert host.get("café:deep:NOTE") == NOTE


def test_the_replies_to_a_put_and_a_get_have_their_fields(host):
    accept = host.ask("file.offer", path="Work", name="Plain", container="data", bytes=3, fileType="TEXT")
    assert (accept["reservedBytes"], accept["staging"], accept["freeBytes"] > 3) == (
        3,
        "same-folder-temp",
        True,
    )
    host.send(b"abc", channel=1)
    host.send({"type": "file.end", "id": accept["id"], "ok": True})
    assert host.reply() == {"type": "file.done", "id": accept["id"], "ok": True, "received": 3} | {
        "crc32": zlib.crc32(b"abc"),
        "finalization": "same-folder-rename",
        "cleanup": "temp-renamed",
    }
    facts = {"name": "Plain", "fileType": "TEXT", "creator": "ttxt", "dataBytes": 3, "rsrcBytes": 0}
    (entry,) = host.ask("file.list", path="Work")["entries"]
    assert (entry.keys() - facts.keys(), entry | facts) == ({"kind", "modified", "identity"}, entry)
    begin = host.ask("file.get", path="Work:Plain")
    assert begin == begin | facts | {"container": "data", "bytes": 3, "modified": entry["modified"]}
    assert (host.reply()["crc32"], host.bulk) == (zlib.crc32(b"abc"), b"abc")


def test_the_default_container_drops_the_resource_fork_unless_it_is_all_there_is(host):
    only_resources = dataclasses.replace(NOTE, data=b"")
    host.put("Both", NOTE)
    host.put("One", only_resources)
    assert host.fetch("file.get", path="Both") == b"data"
    assert macbinary.decode(host.fetch("file.get", path="One"))[1] == only_resources


def test_progress_is_not_reported_on_frame_boundaries(host):
    host.put_stream("Long", bytes(10 * 8192), container="data")
    *reports, last = host.progress
    assert last == 10 * 8192
    assert len(reports) > 5
    assert not any(received % 8192 == 0 for received in reports)


def test_a_put_or_a_move_overwrites_only_when_told_to(host):
    host.put("Note", NOTE)
    with refused("exists"):
        host.ask("file.offer", name="Note", bytes=1)
    host.put("Note", ClassicFile(b"new"), overwrite=True)
    host.put("Work:Note", NOTE)
    host.ask("file.move", path="Note", toPath="Work:Note", overwrite=True)
    assert (host.get("Work:Note").data, "Note" in names(host, "")) == (b"new", False)


@pytest.mark.parametrize(
    ("code", "offer"),
    [
        ("bad-path", {"path": ":Work"}),
        ("bad-path", {"path": "Work::Deep"}),
        ("bad-path", {"path": "x" * 32}),
        ("bad-path", {"name": "x" * 32}),
        ("io-error", {"path": "Nowhere", "createParents": False}),
        ("too-big", {"bytes": 2**30}),
        ("too-big", {"bytes": -1}),
        ("candidate-unavailable", {"developmentCandidate": "candidate-0000000000000000"}),
    ],
)
def test_offers_that_are_refused(host, code, offer):
    with refused(code):
        host.ask("file.offer", **{"name": "Note", "bytes": 1, **offer})


@pytest.mark.parametrize(
    ("code", "stream", "options"),
    [
        ("corrupt", b"abc", {"crc": zlib.crc32(b"abd")}),
        ("io-error", b"abc", {"bytes": 4}),
        ("io-error", b"abc", {"bytes": 2}),
        ("io-error", macbinary.encode("Note", NOTE).replace(b"TEXT", b"TEXU"), {"container": "macbinary"}),
    ],
    ids=["checksum", "short", "long", "header"],
)
def test_a_damaged_put_leaves_no_file(host, code, stream, options):
    with refused(code):
        host.put_stream("Work:Note", stream, **{"container": "data", **options})
    assert names(host, "Work") == []


@pytest.mark.parametrize(
    "cancel", [{"type": "file.cancel", "transfer": 999}, {"type": "file.end", "ok": False}]
)
def test_an_open_put_blocks_every_transfer_until_it_is_cancelled(guest, host, cancel):
    host.put("Work:Note", NOTE)
    offer = host.ask("file.offer", name="Note", bytes=5)["id"]
    guest.sleep(50)
    with refused("busy"):
        host.get("Work:Note")
    with refused("busy"):
        host.put("Other", NOTE)
    with refused(None):
        host.scene()
    host.send(cancel | {"id": offer})
    done = host.reply()
    assert (done["id"], done["code"], host.get("Work:Note")) == (offer, "cancelled", NOTE)


def test_a_redial_drops_an_open_put(guest, host):
    host.ask("file.offer", name="Note", bytes=5)
    assert redial(guest).put("Note", NOTE)["ok"]


def test_a_listing_has_sixteen_entries_a_page_and_the_roots_has_a_label(host):
    for number in range(17):
        host.ask("file.mkdir", path=f"Work:{number:02}")
    first = host.ask("file.list", path="Work")
    second = host.ask("file.list", path="Work", cursor=first["cursor"])
    assert (len(first["entries"]), first["more"], "root" in first) == (16, True, False)
    assert ([entry["name"] for entry in second["entries"]], second["more"], second["cursor"]) == (
        ["16"],
        False,
        18,
    )
    assert first["entries"][0].keys() == {"name", "kind", "modified", "identity"}
    assert host.ask("file.list", path="")["root"] == "Macintosh HD:"


def test_trash_keeps_namesakes_apart_and_restore_brings_one_back(host):
    trashed = []
    for data in (b"one", b"two"):
        host.put("Work:Folder:Note", ClassicFile(data))
        trashed.append(host.ask("file.trash", path="Work:Folder")["trashedAs"])
    host.ask("file.restore", trashedAs=trashed[1], toPath="Work:Back")
    with refused("exists"):
        host.ask("file.restore", trashedAs=trashed[0], toPath="Work:Back")
    host.ask("file.restore", trashedAs=trashed[0], toPath="Work:Folder")
    assert (trashed, host.get("Work:Back:Note").data) == (["Folder", "Folder 2"], b"two")


@pytest.mark.parametrize(
    ("code", "kind", "fields"),
    [
        ("exists", "file.mkdir", {"path": "work"}),
        ("not-found", "file.mkdir", {"path": "Nowhere:New"}),
        ("bad-path", "file.trash", {"path": ""}),
        ("not-found", "file.trash", {"path": "Nothing"}),
        ("not-found", "file.restore", {"trashedAs": "Nothing", "toPath": "Work:C"}),
        ("exists", "file.move", {"path": "Work:A", "toPath": "Work:B"}),
        ("not-found", "file.move", {"path": "Work:A", "toPath": "Nowhere:A"}),
        ("io-error", "file.move", {"path": "Work:A", "toPath": "work:a", "overwrite": True}),
        ("io-error", "file.move", {"path": "Work", "toPath": "Work:Inside"}),
        ("not-found", "file.get", {"path": "Work"}),
        ("bad-path", "file.get", {"path": ":Work:A"}),
        ("changed", "file.get", {"path": "Work:A", "offset": 1}),
        ("not-found", "file.list", {"path": "Work:A"}),
    ],
)
def test_requests_that_are_refused_change_nothing(host, code, kind, fields):
    for name in "AB":
        host.put(f"Work:{name}", NOTE)
    with refused(code):
        host.ask(kind, **fields)
    assert names(host, "Work") == ["A", "B"]


# Processes, scenes and acts


@pytest.fixture
def tide(guest, host):
    guest.launch()
    app = Application(host, "Tide")
    app.window("Marée")
    return app


def serial(host, name):
    return {"serialHi": 0, "serialLo": host.processes()[name]["psnLow"]}


def front(host):
    (name,) = [name for name, process in host.processes().items() if process["front"]]
    return name


def test_processes_are_listed_and_asked_to_quit(host, tide):
    listed = host.processes()
    assert [
        (name, row["kind"], row["code"], row["creator"], "isSelf" in row) for name, row in listed.items()
    ] == [
        ("Finder", "finder", "FNDR", "MACS", False),
        ("New Old World", "application", "APPL", "NOWo", True),
        ("Tide", "application", "APPL", "TIDE", False),
    ]
    asked = host.ask("process.quit", psnHigh=0, psnLow=listed["Tide"]["psnLow"])
    tide.wait_for_exit()
    assert (asked["outcome"], front(host)) == ("dispatched-but-unconfirmed", "New Old World")
    for name in ("Tide", "New Old World"):
        with refused(None):
            host.ask("process.quit", psnHigh=0, psnLow=listed[name]["psnLow"])


def test_activate(host):
    outcomes = [host.command("activate", **serial(host, "Finder"))["Outcome"] for _ in range(2)]
    assert (outcomes, front(host)) == (["fronted", "already-front"], "Finder")
    with refused("no-such-process"):
        host.command("activate", serialHi=0, serialLo=5)


def test_the_first_scene_only_arms_the_extension(guest, host):
    guest.launch()
    guest.sleep(5)
    first = host.scene()
    assert ([app.get("error") for app in first["apps"]], "menubar" in first) == (
        ["now_no_plane", None, "now_no_plane"],
        False,
    )
    guest.sleep(0.1)
    scene = Scene.parse(host.scene())
    assert (scene.incomplete, scene.front_process.signature, scene.menubar.app) == (None, "TIDE", "Tide")
    assert [(menu.id, menu.left, menu.apple, menu.items[0].title) for menu in scene.menubar.menus[:2]] == [
        (128, 10, True, "Calculator"),
        (129, 38, False, "Close"),
    ]
    window = scene.windows[0]
    assert (window.title, window.kind, window.front, window.visible) == ("Marée", 2, True, True)
    assert [(item.number, item.title, item.enabled, bool(item.ref)) for item in window.dialog_items] == [
        (1, "OK", True, True),
        (2, "High tide", False, False),
    ]


@pytest.mark.parametrize("extension", [True, False])
def test_mirror_gives_the_lifecycle_and_without_the_extension_nothing_is_seen(guest, host, extension):
    mirror = host.command("mirror")
    assert (mirror["extension"]["lifecycle"], mirror["policy"]) == (
        "active" if extension else "absent",
        {"enabled": True},
    )
    host.command("activate", **serial(host, "Finder"))
    host.scene()
    guest.sleep(1)
    assert ("menubar" in host.scene()) == extension
    if not extension:
        with refused("act-plane-absent"):
            host.command("menuact", menu=260, item=8, titleLeft=218, **serial(host, "Finder"))


def test_a_press_on_a_window_that_is_behind_only_brings_it_forward(guest, host, tide):
    ok = tide.item("Marée", "OK")["ref"]
    with refused("not-a-control-item"):
        host.command("ditemact", element=ok, item=2)
    host.command("activate", **serial(host, "Finder"))
    assert host.command("ditemact", element=ok, item=1)["Dispatch"] == "dispatched"
    guest.sleep(1)
    assert front(host) == "Tide"
    host.command("ditemact", element=ok, item=1)
    tide.wait_for_exit()
    with refused("element-not-found"):
        host.command("ditemact", element=ok, item=1)


def test_menus_and_close_boxes_work_only_in_front(host, tide):
    acts = {
        "menuact": tide.menu_item("File", "Close")[1],
        "winact": {"window": tide.window("Marée")["ref"], "action": "close"},
    }
    host.command("activate", **serial(host, "Finder"))
    host.command("winact", **acts["winact"] | {"action": "select"})
    for verb, arguments in acts.items():
        with refused("act-not-taken"):
            host.command(verb, **arguments)
    host.command("activate", **tide.serial)
    for verb, arguments in acts.items():
        assert host.command(verb, **arguments)["Dispatch"] == "dispatched"
    tide.wait_for_exit()


@pytest.mark.parametrize(
    ("code", "change"),
    [
        ("no-such-process", {"serialLo": 5}),
        ("menu-absent", {"menu": 200}),
        ("menu-item-absent", {"item": 900}),
        ("menu-title-moved", {"titleLeft": 39}),
    ],
)
def test_menu_acts_that_are_refused(host, tide, code, change):
    with refused(code):
        host.command("menuact", **tide.menu_item("File", "Close")[1] | change)


def test_keys(host):
    for key in ({"named": "pagedown"}, {"char": 255}, {"code": 36}):
        assert host.command("key", **key)["posted"] == "true"
    for code, key in [
        ("unsupported", {"char": 113, "mods": 256}),
        ("bad-request", {"char": 256}),
        ("bad-request", {}),
    ]:
        with refused(code):
            host.command("key", **key)


# Development


def tide_project(host, **options):
    return project(host, {"Ready": TIDE, "Notes/Read Me": text("hi")}, ["copy|Ready|{product}"], **options)


def start(host, candidate):
    return host.command("development-build", action="start", candidateID=candidate)


@pytest.fixture
def builder(host):
    host.show_projects()
    return host


def test_the_environment_is_qualified(host):
    found = Environment.from_rows(host.command("development").items())
    assert (found.projects_chosen, found.missing, found.pin.endswith("@structural-1")) == (True, (), True)


def test_a_build_advances_only_once_the_projects_page_was_shown(guest, host):
    tree = tide_project(host)
    idle, running = status(host), start(host, stage(host, tree))
    assert (idle["Job"], idle["Product"], list(idle)) == ("none", "unavailable", list(running))
    guest.sleep(60)
    assert (status(host)["State"], status(host)["Actions"]) == ("running", "0 of 1")
    with refused("build-busy"):
        start(host, stage(host, tree))
    host.show_projects()
    rows = status(host)
    assert (rows["Actions"], rows["Type/creator"], "Forks" in rows) == ("1 of 1", "APPL/TIDE", True)
    assert BuildReceipt.from_rows(rows.items()).source_digest == tree_digest(tree)
    assert status(redial(guest)) == rows


def test_a_cancelled_build_makes_no_product(host):
    with refused("no-active-build"):
        host.command("development-build", action="cancel")
    start(host, stage(host, tide_project(host)))
    host.command("development-build", action="cancel")
    host.show_projects()
    assert (status(host)["State"], status(host)["Product"]) == ("cancelled", "unavailable")


def test_an_unsealed_or_already_built_candidate_fails(builder):
    tree = tide_project(builder)
    assert build(builder, stage(builder, tree, seal=False))["State"] == "failed"
    candidate = stage(builder, tree)
    assert [build(builder, candidate)["State"] for _ in range(2)] == ["succeeded", "failed"]


def test_another_toolchains_project_is_not_built(host):
    with refused("toolchain-pin-mismatch"):
        start(host, stage(host, tide_project(host, pin="mpw-ffff-00000abc@structural-1")))


@pytest.mark.parametrize(
    ("code", "verb", "arguments"),
    [
        ("invalid-arguments", "development-build", {"action": "make"}),
        ("invalid-arguments", "development-build", {"action": "start"}),
        (
            "candidate-not-found",
            "development-build",
            {"action": "start", "candidateID": "candidate-" + "0" * 16},
        ),
        ("project-not-found", "development-build", {"action": "start", "projectID": PROJECT_ID}),
        ("project-unavailable", "development-project", {"projectID": PROJECT_ID, "cursor": 0}),
        (
            "invalid-arguments",
            "development-stage",
            {"action": "seal", "candidateID": "candidate-" + "0" * 16},
        ),
        ("product-changed", "development-run", {"productRef": "product-" + "0" * 16}),
    ],
)
def test_development_commands_that_are_refused(host, code, verb, arguments):
    with refused(code):
        host.command(verb, **arguments)


def test_a_candidate_is_prepared_once_sealed_by_its_digest_and_discarded(host):
    tree = tide_project(host)
    candidate = stage(host, tree, seal=False)

    def act(action, **arguments):
        return host.command("development-stage", action=action, candidateID=candidate, **arguments)["State"]

    seal = {"expectedDigest": tree_digest(tree), "expectedFiles": 3}
    for wrong in ({"expectedDigest": "0" * 64}, {"expectedFiles": 2}):
        with refused("candidate-unavailable"):
            act("finalize", **seal | wrong)
    assert act("finalize", **seal) == "verified"
    for late in (
        lambda: host.put("Late", text("late"), developmentCandidate=candidate),
        lambda: act("finalize", **seal),
        lambda: act("prepare", projectID=PROJECT_ID),
    ):
        with refused("candidate-unavailable"):
            late()
    assert [act("status"), act("discard")] == ["present", "discarded"]
    with refused("candidate-unavailable"):
        act("status")


@pytest.mark.parametrize("verb", ["development-run", "development-test"])
def test_only_the_latest_builds_product_is_launched(builder, verb):
    built = build(builder, stage(builder, tide_project(builder)))
    with refused("product-changed"):
        builder.command(verb, productRef="product-0000000000000000")
    rows = builder.command(verb, productRef=built["Product"])
    assert (rows["Product digest"], front(builder)) == (built["Product digest"], "Tide")
    if verb == "development-test":
        assert TestReceipt.from_rows(rows.items()).product_ref == built["Product"]


def test_promotion_needs_a_build_and_the_base_digest_and_keeps_the_old_tree(guest, builder):
    def promote(base):
        return builder.command(
            "development-stage", action="promote", candidateID=candidate, baseGuestDigest=base
        )

    old = tide_project(builder)
    new = old | {"Ready": text("changed")}
    guest.add_project(PROJECT_ID, old)
    candidate = stage(builder, new)
    with refused("candidate-unavailable"):
        promote(tree_digest(old))
    build(builder, candidate)
    with refused("guest-diverged"):
        promote(tree_digest(new))
    assert promote(tree_digest(old))["Promoted digest"] == tree_digest(new)
    assert (builder.get("Ready", developmentProject=PROJECT_ID), guest.backup(candidate, "Ready")) == (
        new["Ready"],
        TIDE,
    )
    for code, path in [("project-file-unavailable", "Build/Tide"), ("not-found", "Gone")]:
        with refused(code):
            builder.get(path, developmentProject=PROJECT_ID)


def project_rows(host, **arguments):
    return host.ask("command.request", name="development-project", args=arguments)["output"][
        "development-project"
    ]


def test_a_project_is_listed_two_files_a_page_and_built_in_place(guest, builder):
    tree = tide_project(builder)
    guest.add_project(PROJECT_ID, tree)
    first, second = (project_rows(builder, projectID=PROJECT_ID, cursor=cursor) for cursor in (0, 2))
    assert first[:4] == [
        ["Project", PROJECT_ID],
        ["Digest", tree_digest(tree)],
        ["Files", "3"],
        ["File", f"Notes/Read Me|{sha256(b'hi')}|{sha256(b'')}|0|TEXT|MPS |0000"],
    ]
    assert [(len(page), page[-1]) for page in (first, second)] == [(6, ["Next", "2"]), (5, ["Next", "-1"])]
    builder.command("development-build", action="start", projectID=PROJECT_ID)
    assert [status(builder)[label] for label in ("State", "Candidate")] == ["succeeded", "active"]


def test_the_catalog_has_eight_projects_a_page(guest, host):
    manifest = tide_project(host)["Project.ckp"].data.decode()
    for name in (f"{number:032x}" for number in range(9)):
        guest.add_project(name, {"Project.ckp": text(manifest.replace(PROJECT_ID, name))})
    pages = [project_rows(host, action="catalog", cursor=cursor) for cursor in (0, 8)]
    assert [(len(page) - 1, page[-1]) for page in pages] == [(8, ["Next", "8"]), (1, ["Next", "-1"])]
    assert pages[1][0] == ["Project", f"{8:032x}|Tide"]
