"""Windows, controls, text and events, where the stand-in has none. The programs are lists of Toolbox requests."""

import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.bare_guest import Refusal, refused
from support.guest_desk import Application, forth_application
from support.native_guest import ASKS, ask

PLAIN, MODELESS, MODAL = range(3)
BUTTON, CHECK_BOX, RADIO, GROUP, EDIT_CONTROL, FIELD, LABEL = range(7)
WAIT = [ask("event")]


def window(title, style, *parts, at=0):
    """`at` counts the steps before these."""
    added = [ask("part", text, kind, box=(left, 10, 60, 20)) for kind, text, left in parts]
    return [ask("window", title, style, box=(0, 0, 200, 100)), *added, ask("show", first=f"@{at}")]


def form(style=MODAL):
    parts = [(BUTTON, "OK", 0), (FIELD, "first", 60), (EDIT_CONTROL, "second", 120), (BUTTON, "Next", 16400)]
    return window("Form", style, *parts, (CHECK_BOX, "c" * 40, 0), (GROUP, "Group", 0), (LABEL, "l" * 200, 0))


def launch(host, steps, name="Tide"):
    host.put(name, forth_application("\n".join(steps)), overwrite=True)
    return Application.launch(host, name)


@pytest.fixture
def app(host):
    app = launch(host, form() + WAIT)
    app.window("Form")
    return app


def shape(node):
    return {key: shape(value) for key, value in node.items()} if isinstance(node, dict) else type(node)


def test_a_dialog_has_the_shape_of_a_recorded_one(app, shared):
    scenes = shared / "now/upstream/scenes"
    alert, memory = (
        json.loads((scenes / f"scene-{name}.json").read_text())["windows"][0]
        for name in ("quit-modal", "memory")
    )
    ours = app.window("Form")
    assert ours.keys() ^ alert.keys() == {"addr", "closeBox", "zoomBox"}
    assert shape(ours["controls"][0]) == shape(alert["controls"][0])
    assert shape(ours["dialogItems"][0]) == shape(alert["dialogItems"][0])
    assert shape(ours["dialogItems"][1]["semantic"]) == shape(memory["dialogItems"][11]["semantic"])


def test_a_scene_tells_no_more_than_mac_os_can(host, app):
    dialog = app.window("Form")
    _, field, edit_control, hidden, check_box, group, label = dialog["dialogItems"]
    assert {control["role"] for control in dialog["controls"]} == {"unknown"}
    assert (hidden["visible"], group["semantic"]["knowledge"]) == (True, "unknown")
    assert ("ref" in field, "value" in edit_control["semantic"]) == (False, False)
    assert (check_box["title"], label["title"]) == ("c" * 31, "l" * 159)
    assert dialog["rect"]["b"] - dialog["rect"]["t"] == 100 + 20
    app.fill("Form", "one\rtwo")
    dialog = app.window("Form")
    assert (dialog["dialogItems"][1]["semantic"]["value"], dialog["text"]["content"]) == ("", "one\rtwo")

    plain = launch(host, form(PLAIN) + WAIT, "Other").window("Form")
    assert (plain["kind"], plain.keys() & {"dialogItems", "text"}) == (8, set())
    with refused("not-a-dialog"):
        host.command("ditemact", element=plain["controls"][-1]["ref"], item=1)


def test_what_does_not_fit_a_scenes_pools_or_a_result_is_left_out(host):
    buttons = [(BUTTON, "Go", 0)] * 16
    app = launch(
        host, [step for n in range(7) for step in window(str(n), MODELESS, *buttons, at=18 * n)] + WAIT
    )
    app.window("6")
    assert ["dialogItems" in window for window in app.windows()] == [True] * 6 + [False]
    assert ["text" in window for window in app.windows()] == [True] * 4 + [False] * 3
    assert host.command("elements")["truncated"]


def test_a_program_is_found_only_once_it_has_been_in_front_while_armed(guest, host):
    app = launch(host, form() + WAIT)
    guest.sleep(1)
    host.command("front", target="Finder")
    host.until(lambda: host.scene().get("menubar"))
    guest.sleep(1)
    assert host.scene()["apps"][-1]["error"] == "ax_oracle_not_found"
    host.ask("process.front", psnHigh=0, psnLow=app.serial["serialLo"])
    host.command("front", target="Finder")
    assert app.titles() == ["Form"]


def test_an_acts_effect_comes_after_its_reply(guest, app):
    app.press("Form", "OK")
    assert app.titles() == ["Form"]
    guest.sleep(0.02)
    assert app.titles() == []


def test_keys_edit_the_field_that_has_the_focus(guest, host, app):
    app.type("abé\x1c\bX\x04!\t2")
    guest.sleep(0.1)
    assert [item["title"] for item in app.window("Form")["dialogItems"][1:2]] == ["aXé!"]
    assert app.text("Form") == "2"
    app.fill("Form", "y" * 300)
    assert app.text("Form") == "y" * 255
    with refused("not-text"):
        host.command("textset", element=app.window("Form")["dialogItems"][2]["ref"], text="no")


def test_a_click_misses_a_hidden_item_and_only_fronts_a_window_that_is_behind(guest, host, app):
    app.press("Form", "Next")
    host.command("front", target="Finder")
    app.press("Form", "OK")
    guest.sleep(1)
    assert host.processes()["Tide"]["front"]


def test_a_modal_window_holds_up_menus_and_apple_events(guest, host):
    app = launch(host, [ask("menu"), ask("menu", "File"), ask("item", "Go"), ask("alert", "Wait"), *WAIT])
    app.window("")
    item, arguments = app.menu_item("File", "Go")
    began = guest.now
    host.tell("command.request", name="menuact", args=arguments)
    with refused("act-busy"):
        app.press("", "OK")
    assert (item["enabled"], host.reply()["error"]["code"], guest.now - began) == (
        True,
        "act-not-taken",
        5000,
    )
    with refused("quit-declined"):
        host.command("quit", target="Tide")
    assert guest.now - began == 11_000
    app.press("", "OK")
    app.wait_for_exit()


def test_a_waiting_apple_event_lets_the_processor_rest(guest, host, app):
    assert host.command("quit", target="--no-wait Tide")["Outcome"] == "sent-unconfirmed"
    guest.sleep(1)
    assert app.titles() == ["Form"]


def test_a_control_that_does_not_move_costs_two_seconds_and_is_not_confirmed(guest, host, app):
    began = guest.now
    rows = host.command("ctlact", element=app.item("Form", "OK")["ref"], part=0)
    assert (rows["Dispatch"], guest.now - began, app.titles()) == (
        "dispatched-but-unconfirmed",
        2000,
        ["Form"],
    )
    host.command("ctlact", element=app.item("Form", "OK")["ref"], part=10)
    assert "Tide" not in host.processes()


def test_a_window_is_moved_resized_and_zoomed(host):
    app = launch(host, form(MODELESS) + WAIT)

    def act(action, **numbers):
        # `action` comes last, or its value "zoom" would hide the key of that name.
        host.command("winact", window=app.window("Form")["ref"], **numbers, action=action)
        return tuple(app.window("Form")["rect"].values())

    assert act("move", left=30, top=50) == (30, 30, 230, 150)
    assert act("resize", width=150, height=80) == (30, 30, 180, 130)
    assert act("zoom") != act("zoom", zoom="in") == (30, 30, 180, 130)


@pytest.mark.parametrize(
    ("code", "verb", "arguments"),
    [
        ("act-not-taken", "winact", {"action": "close"}),
        ("bad-request", "winact", {"action": "move", "left": 1}),
        ("bad-request", "winact", {"action": "select", "width": 9, "height": 9}),
        ("bad-request", "winact", {"action": "select", "window": "now-window-1"}),
        ("element-mismatch", "ditemact", {"item": 4}),
        ("not-a-control-item", "ditemact", {"item": 6}),
        ("bad-request", "ditemact", {"item": 97}),
        ("bad-request", "ctlact", {"part": "10"}),
        ("bad-request", "ctlact", {"part": 10, "h": 0, "v": 0}),
        ("bad-request", "textset", {}),
        ("bad-request", "aesend", {"event": "open"}),
        ("bad-request", "aesend", {"event": "odoc"}),
        ("not-found", "aesend", {"event": "odoc", "path": "Tide"}),
        ("not-found", "aesend", {"event": "quit", "serialLo": 5}),
        ("refused", "aesend", {"event": "quit", "serialLo": 29360131}),
        ("too-large", "aesend", {"event": "odoc", "path": "x" * 256}),
        ("quit-bad-args", "quit", {"target": "--now Tide"}),
        ("launch-refused", "launch", {"target": "Applications:Notes"}),
    ],
)
def test_acts_that_are_refused(host, app, code, verb, arguments):
    references = {"window": app.window("Form")["ref"], "element": app.item("Form", "OK")["ref"]}
    with refused(code):
        host.command(verb, **references | app.serial | arguments)


def test_the_finder_tells_of_a_crash_once_it_is_in_front_and_will_not_shut_down_until_then(guest, host):
    finder = Application(host, "Finder")
    host.command("front", target="Finder")
    finder.window("Desktop")
    host.command("front", target="New Old World")
    launch(host, [ask("exit", first=11)]).wait_for_exit()
    assert finder.titles() == ["Desktop"]
    with refused("act-not-taken"):
        host.shut_down()
    assert (
        finder.message()
        == "The application “Tide” has unexpectedly quit, because an error of type 11 occurred."
    )
    finder.dismiss("", "OK")
    host.shut_down()
    guest.wait(lambda: guest.off, 1)


def test_shut_down_asks_programs_to_quit_and_waits_for_a_crash_that_follows(guest, host):
    launch(host, [*form(MODELESS), *WAIT, ask("exit", first=1)]).window("Form")
    host.shut_down()
    guest.sleep(5)
    Application(host, "Finder").press("", "OK")
    guest.wait(lambda: guest.off, 1)


numbers = st.integers(0, 9) | st.sampled_from([40, 300, 32767, -1, 1057, 2**31])
steps = st.builds(
    ask,
    st.sampled_from([name for name in ASKS if name not in ("-", "exit", "pause")] + ["part", "window"] * 3),
    st.sampled_from(["", "Cancel", "a b " * 80, "é" * 300, "-", "10.0.2.9"]),
    st.integers(0, 6) | st.integers(0, 3).map("@{}".format),
    st.integers(0, 1),
    st.tuples(*[st.integers(0, 300)] * 4) | st.tuples(*[numbers] * 4),
)
acts = st.one_of(
    st.tuples(st.just("key"), st.fixed_dictionaries({"char": st.integers(0, 33) | st.just(127)})),
    st.tuples(st.just("textset"), st.fixed_dictionaries({"text": st.text(max_size=300)})),
    st.tuples(st.just("ditemact"), st.fixed_dictionaries({"item": numbers})),
    st.tuples(st.just("ctlact"), st.fixed_dictionaries({"part": st.sampled_from([0, 10])})),
    st.tuples(
        st.just("winact"), st.fixed_dictionaries({"action": st.sampled_from(["select", "close", "zoom"])})
    ),
    st.tuples(
        st.just("winact"),
        st.fixed_dictionaries({"action": st.just("resize"), "width": numbers, "height": numbers}),
    ),
)


@settings(max_examples=40)
@given(
    st.integers(PLAIN, MODAL), st.lists(steps, max_size=12), st.lists(st.tuples(acts, numbers), max_size=25)
)
def test_any_requests_and_acts_leave_it_answering(native, style, requests, actions):
    with native() as guest:
        host = guest.connect()
        host.scene()
        launch(host, [*form(style), *WAIT, *requests, *WAIT * 30]).window("Form")
        for (verb, arguments), choice in actions:
            guest.sleep(0.02)
            host.scene()
            for window in host.command("elements")["processes"][0]["windows"][:1]:
                elements = [*window["controls"], window.get("text", window)]
                target = {"window": window["ref"], "element": elements[choice % len(elements)]["ref"]}
                with contextlib.suppress(Refusal):
                    host.command(verb, **target, **arguments)
        assert "Finder" in host.processes()
