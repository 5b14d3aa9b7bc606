"""The scene reader, on scenes recorded from Mac OS 9 and on damaged ones."""

import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig.now.host.contract.gestures import PressDialogItem
from macrig.now.host.scene.generation import Generation
from macrig.now.host.scene.plans import Undeliverable, plan
from macrig.now.wire.errors import ProtocolError
from macrig.now.wire.scene import Scene
from support.fake_mac import Mac


@pytest.fixture
def recorded(shared):
    return lambda name: Scene.parse(
        json.loads((shared / f"now/upstream/scenes/scene-{name}.json").read_text())
    )


def press(scene, number):
    generation = Generation.of(scene, 1, "guest-1-session")
    assert len(generation.snapshot.surfaces) == len(scene.windows)
    surface = generation.snapshot.surfaces[0]
    return plan(
        PressDialogItem(gesture="dialogItem", entity_id=surface.entity_id, item_index=number), generation
    )


def test_a_recorded_alert_can_be_read_and_pressed(recorded):
    scene = recorded("ie-error-alert")
    assert (scene.incomplete, scene.front_process.signature, len(scene.processes)) == (None, "MSIE", 9)
    ok, _, _, message, *_ = scene.windows[0].dialog_items
    assert (ok.title, message.title) == ("OK", "Security failure.  The server reply is invalid.")
    assert press(scene, 1).commands == [("ditemact", {"element": ok.ref, "item": 1})]


def test_a_recorded_disabled_button_is_not_pressed(recorded):
    scene = recorded("quit-modal")
    assert [menu.title for menu in scene.menubar.menus[1:3]] == ["File", "Edit"]
    assert "(Cancel)" in press(scene, 2).target
    with pytest.raises(Undeliverable):
        press(scene, 1)


def test_a_recorded_lapse_is_incomplete_and_not_an_empty_screen(recorded):
    assert "now_no_plane" in recorded("plane-lapsed").incomplete


def test_only_the_front_process_must_have_been_observed():
    document = Mac().scene(armed=True)
    background, front = document["apps"]
    background["error"] = "ax_oracle_not_found"
    assert Scene.parse(document).incomplete is None
    partial = {"meta": {"coverage": [{"scope": "processes", "status": "partial"}]}}
    assert "partial" in Scene.parse(document | partial).incomplete
    front["error"] = "now_no_plane"
    assert "now_no_plane" in Scene.parse(document).incomplete


def slots(node):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, child in children:
        yield node, key
        yield from slots(child)


@given(st.integers(0, 1000), st.sampled_from([None, True, 7, 1.5, "text", [], [7], {}, {"a": 7}]))
def test_a_damaged_scene_is_published_or_refused_as_a_protocol_error(place, value):
    mac = Mac()
    mac.launch()
    document = mac.scene(armed=True)
    places = list(slots(document))
    node, key = places[place % len(places)]
    node[key] = value
    with contextlib.suppress(ProtocolError):
        scene = Scene.parse(document)
        snapshot = Generation.of(scene, 1, "guest-1-session").snapshot
        assert len(snapshot.entities) == len(scene.processes) + len(snapshot.surfaces)
