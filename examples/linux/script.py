"""The same guest with no pytest. Run it in this folder: python script.py"""

import macrig
from guest import greeting_server, run

with greeting_server() as port, macrig.open_vm(image="linux") as vm:
    address, guest_port = vm.network.expose(port)
    run(vm, "mount /dev/sdb2 /plus hfs")
    run(vm, f"write /plus/Note {run(vm, f'connect {address} {guest_port}')}")
    vm.restart()
    assert run(vm, f"connect {address} {guest_port}") == "hello linux"
    print(vm.shut_down().read("Documents:Note").data.decode())
print(f"The run folder is {vm.evidence.parent}")
