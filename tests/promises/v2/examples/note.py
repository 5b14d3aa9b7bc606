# note.py
import macrig

with macrig.open_vm(out="run", name="note") as vm:
    vm.now.files.put("Note", "hi")
