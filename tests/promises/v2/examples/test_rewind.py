# test_rewind.py
def test_two_endings(vm, now):
    point = vm.checkpoint()
    now.files.put("Ending", "happy")
    vm.rewind(point)
    now.files.put("Ending", "sad")
