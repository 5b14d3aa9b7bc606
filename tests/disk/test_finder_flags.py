from dataclasses import replace

from macrig.disk.check import check_image
from macrig.disk.files import open_volumes
from macrig.disk.finder_flags import restore_flags
from support.disks import FILES, LONG, SAMPLE, partitioned, qcow2


def test_only_the_flags_of_the_very_file_change_on_each_format(tmp_path, volumes):
    image, flagged = qcow2(tmp_path / "image", partitioned(*volumes.values())), replace(LONG, flags=0x2442)
    wanted = {
        "café:long": flagged,
        "Sample": replace(SAMPLE, data=b"another", flags=1),
        "Elsewhere:Long": flagged,
    }
    assert restore_flags(image, wanted) == {"café:long"}
    assert check_image(image, deep=True).verdict == "clean"
    with open_volumes(image) as opened:
        for volume in opened:
            assert {path: volume.read(path) for path in FILES} == FILES | {"Café:Long": flagged}
