import hashlib
import shutil

from macrig.disk.check import check_image
from macrig.disk.overlay import create_overlay
from macrig.disk.pinning import Pin, pin_to_base
from support.disks import macrig, patched, tool, write


def test_a_pinned_overlay_is_read_only_over_the_base_that_it_had(tmp_path, hfs):
    base, changed = write(tmp_path / "base", hfs), hfs.replace(b"data fork", b"data pork", 1)
    digests = [hashlib.sha256(data).hexdigest() for data in (hfs, changed)]
    create_overlay(tmp_path / "made", base)
    pin_to_base(tmp_path / "made", [Pin(str(base), digests[0], [])])
    overlay = shutil.copy(tmp_path / "made", tmp_path / "copy")
    tool("qemu-img", "check", overlay)
    assert check_image(overlay).verdict == "clean"

    write(base, changed)
    for arguments, status in ((["check", overlay], 3), (["get", overlay, "Sample", "-o", tmp_path], 2)):
        result = macrig("volume", *arguments)
        assert result.returncode == status and all(
            digest in result.stdout + result.stderr for digest in digests
        )

    write(overlay, patched(overlay.read_bytes(), overlay.read_bytes().index(b"MRig") + 8, b"?"))
    assert "damaged qcow2 header" in check_image(overlay).reasons[0]
