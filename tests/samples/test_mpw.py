"""The MPW samples, as far as they can be checked without MPW."""

import re
from pathlib import Path

import pytest
from macrig import rungs
from macrig.base.bundled import bundled
from macrig.now.formats.ckproject import Manifest
from macrig.now.formats.ckproject_rules import objections
from support.disks import tool

TEXTS = {"hello": "Hello from macrig", "repair": "Repaired and rebuilt", "slow": "Worth the wait"}
HERE = Path(__file__).parent
APPLE_HEADERS = ("Dialogs.h", "Fonts.h", "MacWindows.h", "Menus.h", "Quickdraw.h", "TextEdit.h")
STRICT_C89 = (
    "-std=c89",
    "-pedantic-errors",
    "-Wall",
    "-Wextra",
    "-Wstrict-prototypes",
    "-Wmissing-prototypes",
)
START_UP = ["InitGraf", "InitFonts", "InitWindows", "InitMenus", "TEInit", "InitDialogs", "InitCursor"]
PRODUCT = "Build/Product"

each_sample = pytest.mark.parametrize("name", TEXTS)


def folder(name):
    return bundled(f"fixtures/projects/{name}/mpw")


def sources(name):
    return {path.name: path.read_text("ascii") for path in folder(name).iterdir() if path.name != "actions"}


def actions(name):
    return (folder(name) / "actions").read_text().replace("{product}", PRODUCT).splitlines()


@each_sample
def test_it_builds_as_strict_c89_and_shows_the_alert_that_it_defines(tmp_path, name):
    for header in APPLE_HEADERS:
        (tmp_path / header).write_text('#include "toolbox.h"\n')
    compiler = ("cc", *STRICT_C89, "-Werror", f"-I{tmp_path}", f"-I{HERE}")
    steps = [action.split("|") for action in actions(name)]
    compiled = {output: source for kind, source, output in steps if kind == "compile"}
    for source in set(compiled.values()):
        tool(*compiler, "-fsyntax-only", folder(name) / source)

    (link, linked, product), (rez, resources, rezzed) = steps[-2:]
    assert (link, product, rez, rezzed) == ("link", PRODUCT, "rez", PRODUCT)
    tool(*compiler, folder(name) / compiled[linked], HERE / "toolbox.c", "-o", tmp_path / "product")
    defined = dict(re.findall(r"^resource '(\w+)' \((-?\d+)", sources(name)[resources], re.MULTILINE))
    assert defined == {"ALRT": "128", "DITL": "128", "SIZE": "-1"}
    assert tool(tmp_path / "product").decode().splitlines() == [*START_UP, "NoteAlert 128"]


@each_sample
def test_its_dialog_has_an_ok_button_first_and_says_its_text_once(name):
    items = re.findall(r'(\w+) \{(\w+), "(.*)"\}', sources(name)["Main.r"])
    assert items == [("Button", "enabled", "OK"), ("StaticText", "disabled", TEXTS[name])]
    assert "".join(sources(name).values()).count(TEXTS[name]) == 1


@each_sample
def test_both_the_guest_and_the_app_accept_its_manifest(name):
    records = {"id": "0" * 32, "name": name, "target": "application", "configuration": "debug"}
    records |= {
        "toolchain": "mpw-0000-00000000@structural-1",
        "product": PRODUCT,
        "type": "APPL",
        "creator": "MRig",
    }
    manifest = Manifest(tuple(records.items())).replacing("file", *sources(name))
    assert objections(manifest.replacing("build-action", *actions(name)).render()) == []
    assert sum(map(len, sources(name).values())) < 40 * 1024


@pytest.mark.parametrize("name", [*TEXTS, "application"])
def test_its_alert_template_has_a_position_in_any_release_of_the_headers(name):
    before_headers = sources(name)["Main.r"].partition("#include")[0]
    assert "#define ALRT_RezTemplateVersion 1\n" in before_headers


def test_the_application_sample_is_strict_c89_and_has_the_titles_that_its_rung_uses(tmp_path):
    for header in (*APPLE_HEADERS, "AppleEvents.h", "Controls.h", "Events.h"):
        (tmp_path / header).write_text('#include "application.h"\n')
    main = folder("application") / "Main.c"
    tool("cc", *STRICT_C89, "-Werror", f"-I{tmp_path}", f"-I{HERE}", "-fsyntax-only", main)
    rez = re.sub(
        r"\\0x(..)", lambda code: bytes.fromhex(code[1]).decode("mac_roman"), sources("application")["Main.r"]
    )
    rung = Path(rungs.__file__).with_name("test_user_interface.py").read_text()
    calls = re.findall(r"\.(?:menu|menu_item|window|button|checkbox)\((.*?)\)", rung)
    used = {title for call in calls for title in re.findall('"(.+?)"', call) if title.strip('"')}
    assert len(used) == 11
    assert used <= set(re.findall('"(.*?)"', rez.replace("\u2019", "'")))


def test_the_repair_sample_uses_all_six_of_its_files():
    files = sources("repair")
    included = re.findall(r'#include "(.+)"', "".join(files.values()))
    assert len(files) == 6
    assert set(files) <= {*included, *(action.split("|")[1] for action in actions("repair"))}
