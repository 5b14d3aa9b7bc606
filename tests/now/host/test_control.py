"""The tools that act directly, against the reference guest. Each result is held to its tool's schema."""

import pytest
from jsonschema import validate
from macrig import Refused, expect
from macrig.now.host.catalog import TOOLS


@pytest.fixture
def call(now):
    def call(tool, **arguments):
        described = TOOLS[f"now_{tool}"].describe()
        result = now.call(f"now_{tool}", arguments)
        validate(arguments, described["inputSchema"])
        validate(result, described["outputSchema"])
        return result[result["outcome"]]

    return call


def test_an_application_is_driven_by_the_apps_tools_alone(now, call):
    now.call("now_semantic_ui_start")
    software = call("launch_software", name="Notes")["software"]
    app = now.application("Notes")
    expect(app.window("Welcome")).to_be_visible()
    assert (
        software["running"],
        call("launch_software", reference=software["reference"])["software"]["running"],
    ) == (False, True)

    def front_window():
        return call("observe_elements")["processes"][0]["windows"][0]

    welcome = front_window()
    call("window_act", window=welcome["ref"], action="move", left=300, top=300)
    [box] = (control for control in welcome["controls"] if control["value"])
    call("control_act", element=box["ref"], part=11)
    expect(app.window("Welcome").checkbox(box["title"])).not_to_be_checked()
    assert app.window("Welcome").box[0] == 300

    menu = now.call("now_semantic_ui_snapshot")["value"]["snapshot"]["menus"][1]
    call("menu_act", menu=menu["id"], item=1, titleLeft=menu["left"])
    expect(app.window("untitled")).to_be_visible()
    text = front_window()["text"]["ref"]
    call("text_set", element=text, text="element")
    with pytest.raises(Refused, match="would drop the rest"):
        call("text_set", element=text, text="a" * 256)
    assert call("text_get", element=text)["text"] == "element"

    listed = now.call("now_list_processes")["snapshot"]["processes"]
    [finder] = (process for process in listed if process["name"] == "Finder")
    assert call("bring_to_front", reference=finder["reference"])["name"] == "Finder"


def test_arguments_that_the_app_refuses_are_refused(vm, call):
    window = "now-window-" + "-".join("0" * length for length in (8, 4, 4, 4, 12))
    for tool, arguments, code in [
        ("window_act", {"window": window, "action": "close", "left": 1}, "invalid-arguments"),
        ("window_act", {"window": window, "action": "close"}, "now-window-act-refused"),
        ("observe_elements", {"serialHi": 0}, "invalid-arguments"),
        ("launch_software", {"name": "Macintosh HD:Applications:Notes"}, "now-software-not-found"),
        (
            "launch_software",
            {"reference": window.replace("window", "software")},
            "now-software-reference-stale",
        ),
    ]:
        with pytest.raises(Refused) as refusal:
            call(tool, **arguments)
        assert refusal.value.code == code
    assert vm.wire.commands("launch") == []
