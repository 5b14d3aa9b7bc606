"""Child processes end with the harness."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from macrig.base.child import Child
from support.processes import descendants, survivors, until


def test_a_child_outlives_the_thread_that_started_it(tmp_path):
    ours, theirs = socket.socketpair()
    with ours, theirs, ThreadPoolExecutor(1) as threads, (tmp_path / "log").open("w") as log:
        command = ["bash", "-c", f"read -r word <&{theirs.fileno()}; exit $word"]
        child = threads.submit(Child, command, output=log, keep_fds=[theirs.fileno()]).result()
        threads.shutdown()
        ours.sendall(b"7\n")
        status = child.process.wait()
    child.kill()
    assert status == 7


def test_a_child_is_out_of_reach_of_ctrl_c_at_the_terminal():
    with Path(os.devnull).open("w") as nowhere:
        child = Child(["sleep", "1000"], output=nowhere)
    group = os.getpgid(child.process.pid)
    child.kill()
    assert group != os.getpgrp()


@pytest.mark.parametrize(
    ("program", "call"),
    [("qemu-nbd", "check_image(Path('disk.img'))"), ("qemu-img", "qemu_img('info', 'disk.img')")],
    ids=["nbd", "img"],
)
def test_qemus_tools_do_not_outlive_a_killed_harness(user, program, call):
    user.write(f"bin/{program}", "#!/bin/sh\ntouch started\nexec sleep 1000").chmod(0o755)
    user.environment = {"PATH": f"{user.path}/bin:{os.environ['PATH']}"}
    user.write("disk.img", "-" * 4096)
    imports = "from macrig.disk.check import check_image\nfrom macrig.disk.qemu_tools import qemu_img"
    user.write("harness.py", f"from pathlib import Path\n{imports}\n{call}")
    process = user.start("harness")
    assert until((user.path / "started").exists)
    family = descendants(process.pid)
    process.kill()
    assert family and survivors(family) == set()
