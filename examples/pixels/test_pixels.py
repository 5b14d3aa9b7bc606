"""An application, driven by its pixels alone. This needs the extra `ocr`. Run it with `pytest examples/pixels`."""


def test_a_note_is_saved(vm):
    see = vm.screen.wait_for_text
    vm.mouse.double_click(see("Macintosh HD"))
    vm.mouse.double_click(see("Applications"))
    vm.mouse.double_click(see("Notes"))

    vm.mouse.click(see("New Note"))
    see("untitled")
    vm.keyboard.type("Buy 12 floppies")
    see("Buy 12 floppies")

    vm.menu("File", "Save As…")
    see("Save this note as:")
    vm.keyboard.type("Shopping")
    vm.mouse.click(see("Save"))
    vm.menu("File", "Quit")

    assert vm.shut_down().read("Macintosh HD:Shopping").data == b"Buy 12 floppies"
