import copy
import hashlib
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from macrig.base.errors import InputError
from macrig.classic import macbinary
from macrig.disk.files import open_volumes
from macrig.userfiles.pack_manifest import manifest_problems
from macrig.userfiles.starter_pack import PackRefused, build_pack, check_pack
from support.disks import LONG, SAMPLE, macrig, write

ARTIFACT = macbinary.encode("MPW.img", LONG)
NAME = "My Starter Pack.manifest.json"
MANIFEST = {
    "schema": "now.development-starter-pack/1",
    "id": "our-tools",
    "version": "1",
    "artifact": "MPW é.img.bin",
    "artifactBytes": len(ARTIFACT),
    "artifactSHA256": hashlib.sha256(ARTIFACT).hexdigest(),
    "platforms": [
        {
            "operatingSystem": "classic-mac-os",
            "minimumVersion": "9.1",
            "maximumVersion": "",
            "architectures": [],
        }
    ],
    "components": [
        {
            "id": "mpw",
            "version": "3.5",
            "purpose": "Note: MrC/PPCLink/Rez, 68K / PowerPC, with Tools:MrC at 12:30:00",
            "installBytes": 1,
            "license": {
                "name": "Terms",
                "redistribution": "unknown",
                "provenanceURL": "https://example.org/a/b/",
            },
            "qualification": {"probe": "structural-1", "requiredItems": ["Tools:MrC", "ToolServer"]},
        }
    ],
}
ABSENT = object()


def changed(path, value):
    manifest = place = copy.deepcopy(MANIFEST)
    *parents, last = [int(key) if key.isdigit() else key for key in path.split(".")]
    for key in parents:
        place = place[key]
    if value is ABSENT:
        del place[last]
    else:
        place[last] = value
    return manifest


def paths_in(value, prefix=""):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield prefix + key
            yield from paths_in(inner, f"{prefix}{key}.")
    elif isinstance(value, list) and value:
        yield from paths_in(value[0], f"{prefix}0.")


@pytest.fixture
def pack(tmp_path):
    folder = tmp_path / "pack"
    (folder / "NOW").mkdir(parents=True)
    write(folder / MANIFEST["artifact"], ARTIFACT)
    write(folder / "NOW/now.bin", macbinary.encode("New Old World", SAMPLE))
    (folder / NAME).write_text(json.dumps(MANIFEST))
    return folder


def test_a_pack_gives_the_same_disk_wherever_it_lies(pack, tmp_path):
    facts = build_pack(pack, tmp_path / "1.img")
    build_pack(shutil.copytree(pack, tmp_path / "else, where/other"), tmp_path / "2.img")
    assert (tmp_path / "1.img").read_bytes() == (tmp_path / "2.img").read_bytes()
    assert facts.manifest_digest == hashlib.sha256((pack / NAME).read_bytes()).hexdigest()
    with open_volumes(tmp_path / "1.img") as [volume]:
        files = {item.path: volume.read(item) for item in volume.walk() if not item.is_folder}
    assert files == {"MPW.img": LONG, "NOW:New Old World": SAMPLE}


@pytest.mark.parametrize(("terms", "warned"), [("allowed", False), ("forbidden", True), ("unknown", True)])
def test_the_command_says_when_the_image_may_not_be_passed_on(pack, tmp_path, terms, warned):
    (pack / NAME).write_text(json.dumps(changed("components.0.license.redistribution", terms)))
    result = macrig("pack", "build", pack, "-o", tmp_path / "pack.img")
    assert (result.returncode, "Do not pass" in result.stdout) == (0, warned)


def test_the_commands_refuse_an_artifact_that_has_changed(pack, tmp_path):
    assert json.loads(macrig("pack", "check", pack, "--json").stdout)["verdict"] == "accepted"
    write(pack / MANIFEST["artifact"], ARTIFACT[:-1] + b"!")
    result = macrig("pack", "check", pack, "--json")
    assert result.returncode == 1
    assert [problem.split()[0] for problem in json.loads(result.stdout)["problems"]] == ["artifactSHA256"]
    assert macrig("pack", "build", pack, "-o", tmp_path / "pack.img").returncode == 1
    assert not (tmp_path / "pack.img").exists()


def test_every_field_is_required():
    for path in paths_in(MANIFEST):
        assert manifest_problems(changed(path, ABSENT)) == [f"{path.replace('.0', '[0]')} is missing"]


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("schema", "now.development-starter-pack/2", "schema must be"),
        ("id", "", "not empty"),
        ("artifact", "../MPW.bin", "bare name"),
        ("artifact", "absent", "not a regular file"),
        ("artifactBytes", len(ARTIFACT) + 1, f"measures {len(ARTIFACT)}"),
        ("artifactSHA256", MANIFEST["artifactSHA256"].upper(), "lower-case"),
        ("platforms", [], "at least one"),
        ("components.0.installBytes", True, "whole number"),
        ("components.0.installBytes", 0, "above 0"),
        ("components.0.license.redistribution", "yes", '"allowed"'),
        ("components.0.license.provenanceURL", "example.org", "a URL"),
        ("components.0.qualification.probe", "structural-2", "structural-1"),
        (
            "components.0.qualification.requiredItems",
            ["ToolServer", "Tools:MrC", "Tools:Rez"],
            "requiredItems",
        ),
        ("components.0.license.provenanceURL", "file:///Users/me/MPW", "path of one machine"),
        ("components.0.purpose", "copied from /Volumes/Lab/MPW", "path of one machine"),
        ("notes", ["~/MPW"], "path of one machine"),
        ("notes", "C:\\MPW", "path of one machine"),
        ("notes", "Macintosh HD:MPW", "path of one machine"),
        ("notes", {"at": "Lab:Tools:MPW"}, "path of one machine"),
        ("components.0.mpwDirID", 1234, "directory ID"),
        ("components.0.vRefNum", -1, "directory ID"),
        ("notes", "directory id: 1234", "directory ID"),
    ],
)
def test_a_wrong_value_is_named(pack, path, value, words):
    (pack / NAME).write_text(json.dumps(changed(path, value)))
    with pytest.raises(PackRefused, match=words):
        check_pack(pack)


def test_the_manifest_file(pack):
    text = json.dumps(MANIFEST, indent=2, ensure_ascii=False)
    for data in (text.replace("\n", "\r").encode("utf-8-sig"), text.replace("\n", "\r\n").encode()):
        write(pack / NAME, data)
        write(pack / f"._{NAME}", b"")
        assert check_pack(pack).id == "our-tools"
    write(pack / NAME, text.replace("{", '{"id": "other",', 1).encode())
    with pytest.raises(PackRefused, match="given twice"):
        check_pack(pack)
    for data in (text[:-1].encode(), b"[" * 100_000):
        write(pack / NAME, data)
        with pytest.raises(InputError, match="not valid JSON"):
            check_pack(pack)
    write(pack / "starter-pack.manifest.json", b"")
    with pytest.raises(PackRefused, match="second manifest"):
        check_pack(pack)
    with pytest.raises(InputError, match="has no manifest"):
        check_pack(pack / "NOW")


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=4,
)


@given(path=st.sampled_from(list(paths_in(MANIFEST))), value=JSON)
def test_any_value_is_judged_at_its_own_place(path, value):
    assert all(
        problem.startswith(path.replace(".0", "[0]")) for problem in manifest_problems(changed(path, value))
    )


def test_the_example_in_the_docs_is_accepted():
    page = (Path(__file__).parents[2] / "docs/starter-packs.md").read_text()
    assert manifest_problems(json.loads(page.split("```json")[1].split("```")[0])) == []


def test_the_template_from_now_lacks_only_its_measurements(shared):
    [template] = (shared / "now/upstream/packaging/development-starter-pack").iterdir()
    manifest = json.loads(template.read_text())
    assert manifest_problems(manifest)
    assert manifest_problems(manifest | {"artifactBytes": 1}) == []
