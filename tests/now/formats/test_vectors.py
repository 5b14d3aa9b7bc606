"""Results of NOW's own guest code, and NOW's own receipt fixtures."""

import json
import zlib

import pytest
from macrig import ClassicFile
from macrig.base.errors import InputError
from macrig.classic import macbinary
from macrig.classic.files import product_digest
from macrig.now.formats import digests
from macrig.now.formats.ckproject import Manifest
from macrig.now.formats.ckproject_rules import objections


@pytest.fixture(scope="module")
def vectors(shared):
    return json.loads((shared / "now/vectors.json").read_text())


@pytest.fixture(scope="module")
def fixtures(shared):
    return shared / "now/upstream/contract/project/fixtures"


def classic_file(entry):
    forks = bytes.fromhex(entry["dataHex"]), bytes.fromhex(entry["resourceHex"])
    return ClassicFile(*forks, entry["type"], entry["creator"], int(entry["flags"], 16))


def test_each_reader_gives_its_recorded_verdict(vectors):
    for case in vectors["projects"]:
        refusers = {reader for found in objections(case["text"].encode()) for reader in found.refused_by}
        assert ("guest" in refusers) == (case["guest"] == "reject"), case["name"]
        if case["hostByReading"] != "unknown":
            assert ("app" in refusers) == (case["hostByReading"] == "reject"), case["name"]


def test_accepted_projects_parse_to_the_recorded_values(vectors):
    for case in (case for case in vectors["projects"] if case["guest"] == "accept"):
        manifest, parsed = Manifest.parse(case["text"].encode(), ("guest",)), case["parsed"]
        for key in ("id", "name", "target", "configuration", "product", "type", "creator"):
            assert manifest[key] == parsed[key], case["name"]
        assert manifest["toolchain"] == f"{parsed['toolchainID']}@{parsed['toolchainVersion']}"
        assert len(manifest.values("file")) == parsed["files"]
        assert len(manifest.values("build-action")) == parsed["actions"]


def test_digests(vectors):
    for case in vectors["digests"]:
        tree = {entry["path"]: classic_file(entry) for entry in case["files"]}
        assert digests.counted_paths(tree) == case["treeOrder"]
        assert digests.tree_digest(tree) == case["treeDigest"]
        assert product_digest(tree[case["productPath"]]) == case["productDigest"]
        assert digests.product_ref(case["productDigest"]) == case["productRef"]


def test_macbinary(vectors):
    for case in vectors["macbinary"]:
        stream = bytes.fromhex(case["streamHex"])
        if case["guest"] == "reject":
            with pytest.raises(InputError):
                macbinary.decode(stream)
            continue
        landed, (_, sent) = classic_file(case["landed"]), macbinary.decode(stream)
        assert (sent.data, sent.resource, sent.type) == (landed.data, landed.resource, landed.type)
        back = macbinary.encode(case["offeredName"], landed)
        assert (back.hex(), zlib.crc32(back)) == (case["fetchedBackHex"], case["fetchedBackCRC32"])


def test_project_fixtures(fixtures):
    assert objections((fixtures / "minimal.ckp").read_bytes()) == []
    [found] = objections((fixtures / "invalid-traversal.ckp").read_bytes())
    assert (found.line, found.refused_by) == (10, ("guest", "app"))
