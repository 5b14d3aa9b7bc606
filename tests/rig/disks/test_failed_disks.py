import hashlib
import re
from pathlib import Path

import pytest
from macrig import RigError
from macrig.disk.check import check_image
from macrig.disk.reference import write_reference_disk


def test_a_kept_disk_is_refused_once_its_base_has_changed(user):
    user.profile("own", '[[disks]]\nfile = "base.img"')
    write_reference_disk(base := user.path / "vm-images/base.img")
    with pytest.raises(RigError) as failure, user.open_vm(str(base.with_name("own.toml")), cold=True) as vm:
        vm.qmp.execute("quit")
    kept = Path(re.search(r"kept at (\S+\.qcow2)", "\n".join(failure.value.__notes__))[1])
    assert check_image(kept).verdict == "dirty"

    digests = [hashlib.sha256(base.read_bytes()).hexdigest()]
    with base.open("r+b") as file:
        file.seek(2 << 20)
        file.write(b"changed")
    digests.append(hashlib.sha256(base.read_bytes()).hexdigest())
    check = check_image(kept)
    assert check.verdict == "unknown" and all(digest in check.reasons[0] for digest in digests)
