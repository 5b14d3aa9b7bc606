"""Writable layers over a read-only image."""

import json
from pathlib import Path

from macrig.disk.overlay import create_overlay
from support.disks import qcow2, tool


def test_an_overlay_finds_a_relative_base_with_a_misleading_suffix(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    qcow2(tmp_path / "base.raw", bytes(2**24))
    Path("run").mkdir()
    create_overlay(Path("run/top"), Path("base.raw"))
    facts = json.loads(tool("qemu-img", "info", "--output=json", "run/top"))
    assert (facts["virtual-size"], facts["backing-filename-format"]) == (2**24, "qcow2")
    assert Path(facts["backing-filename"]) == Path.cwd() / "base.raw"
