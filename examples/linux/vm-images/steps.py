def power_off(vm):
    vm.serial.send("off\n")
