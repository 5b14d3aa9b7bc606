import json
import subprocess
import sys

from macrig.classic import macbinary
from macrig.disk.pack import pack_disk
from support.disks import DIRTY, LONG, SAMPLE, macrig, marked, partitioned, patched, write


def test_check_gives_each_verdict_its_status(tmp_path, hfs):
    miscounted = patched(hfs, 1024 + 84, b"\1")
    for data, options, status, verdict in (
        (miscounted, [], 0, "clean"),
        (miscounted, ["--deep"], 1, "damaged"),
        (marked(hfs, DIRTY), [], 1, "dirty"),
        (hfs[:-512], [], 3, "unknown"),
    ):
        result = macrig("volume", "check", write(tmp_path / "a, é.img", data), "--json", *options)
        report = json.loads(result.stdout)
        assert (result.returncode, report["verdict"]) == (status, verdict)
        assert report["volumes"] == [{"name": "Old Disk", "format": "hfs", "state": verdict}][: status != 3]
    assert macrig("volume", "check", tmp_path / "absent").returncode == 2


def test_check_without_qemu_cannot_tell(tmp_path, hfs):
    result = macrig("volume", "check", write(tmp_path / "image", hfs), env={"PATH": str(tmp_path)})
    assert (result.returncode, "Install QEMU" in result.stderr) == (3, True)


def test_check_imports_nothing_heavy():
    code = "import sys, macrig.cli.main, macrig.disk.check; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"asyncio", "mcp", "PIL", "pydantic", "pytest", "rich"} & set(loaded.split())


def test_names_on_a_disk_stay_text_in_a_terminal(tmp_path):
    pack_disk(tmp_path / "image", "A\x1b[2J\nB", {"Icon\r": SAMPLE})
    assert '"A\\x1b[2J\\nB", hfs: clean\n' in macrig("volume", "check", tmp_path / "image").stdout
    [_, line] = macrig("volume", "ls", tmp_path / "image").stdout.splitlines()
    assert line.split() == ["TEXT", "ttxt", "2000", "1000", "1536", "Icon\\r"]


def test_ls_and_get_on_a_disk_with_two_volumes(tmp_path, volumes):
    image = write(tmp_path / "image", partitioned(marked(volumes["hfs"], DIRTY), volumes["hfs+ (wrapped)"]))
    old, plus = json.loads(macrig("volume", "ls", image, "-R", "--json").stdout)["volumes"]
    assert old["items"] == plus["items"]
    assert [item["path"] for item in plus["items"]] == ["Café", "Café:Empty", "Café:Long", "Sample"]

    ambiguous = macrig("volume", "get", image, "Café:Long", cwd=tmp_path)
    assert (ambiguous.returncode, "the volume's name" in ambiguous.stderr) == (2, True)
    assert macrig("volume", "get", image, "plus disk:Café:Long", cwd=tmp_path).returncode == 0
    assert macbinary.decode((tmp_path / "Long.bin").read_bytes()) == ("Long", LONG)

    arguments = ["volume", "get", image, "Old Disk:Sample", "--as", "resource", "-o"]
    assert "was not unmounted" in macrig(*arguments, tmp_path / "fork").stderr
    assert (tmp_path / "fork").read_bytes() == SAMPLE.resource
    assert macrig(*arguments, image).returncode == 2
    assert image.stat().st_size > len(SAMPLE.resource)


def test_pack_replaces_an_image_only_when_told_to(tmp_path):
    (tmp_path / "in").mkdir()
    image = write(tmp_path / "image", b"precious")
    assert macrig("volume", "pack", tmp_path / "in", "-o", image).returncode == 2
    assert image.read_bytes() == b"precious"
    assert macrig("volume", "pack", tmp_path / "in", "-o", image, "--force", "--name", "Été").returncode == 0
    assert '"Été", hfs: clean' in macrig("volume", "check", image, "--deep").stdout


def test_pack_leaves_the_free_space_that_is_asked_for(tmp_path):
    (tmp_path / "in").mkdir()
    arguments = ["volume", "pack", tmp_path / "in", "-o", tmp_path / "image", "--force", "--free"]
    for typed, mebibytes in {"10": 10, "20 MiB": 20, "30720k": 30, "1.5G": 1536}.items():
        assert macrig(*arguments, typed).returncode == 0
        assert 1 < (tmp_path / "image").stat().st_size / (mebibytes << 20) < 1.05
    assert "such as 500K" in macrig(*arguments, "lots").stderr
    assert "less free space" in macrig(*arguments, "2G").stderr
