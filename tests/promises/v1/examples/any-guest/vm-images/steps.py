"""How to tell that this guest is up, and how to shut it down."""


def wait_for_prompt(vm):
    vm.screen.wait_for("prompt.png", region=(0, 58, 24, 70), timeout=60)


def power_off(vm):
    vm.keyboard.type("power-off\n")
