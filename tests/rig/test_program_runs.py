"""`vm.run` on a plain disk, where a program must have been installed with its file `out`."""

import pytest
from macrig import ClassicFile, GuestError, InputError
from macrig.classic import macbinary


def build(user, name, body):
    program = ClassicFile(f"\\ Test\n: main {body} ;".encode(), type="APPL", creator="SUMS")
    (path := user.write(f"{name}.bin", "")).write_bytes(macbinary.encode(path.stem, program))
    return path


@pytest.mark.long
def test_each_program_gives_its_own_output_and_only_once(user):
    one, two = (build(user, name, f'console ." I am {name}"') for name in ("One", "Two"))
    stays = build(user, "Stays", 's" Hello" alert')
    with user.open_vm("reference-plain", run=[one, two, stays]) as vm:
        point = vm.checkpoint()
        assert vm.run(two) == "I am Two"
        assert vm.run(ClassicFile.load(one)) == "I am One"
        with pytest.raises(InputError, match=r"out' is not empty.*rewind first"):
            vm.run(one)
        vm.rewind(point)
        assert vm.run(str(one)) == "I am One"

        dialog = (app := vm.launch(stays)).dialog()
        with pytest.raises(InputError, match="Stays is running already"):
            vm.run(stays)
        dialog.press("OK")
        app.wait_for_exit()
        with pytest.raises(InputError, match=r"First save it beside the test.*\n.*run='Program.bin'"):
            vm.run(ClassicFile(b"", type="APPL"))


@pytest.mark.long
def test_output_from_before_the_boot_is_not_taken_for_the_programs(user):
    silent, old = build(user, "Silent", ""), user.write("old.txt", "OK")
    installs = {silent: "Tests:", old: "Tests:out", build(user, "Bare", ""): "Bare:"}
    with user.open_vm("reference-plain", install=installs) as vm:
        with pytest.raises(InputError, match="'Macintosh HD:Tests:out' is not empty"):
            vm.run("Tests:Silent")
        with pytest.raises(
            GuestError, match=r"no file 'Macintosh HD:Bare:out'.*\n.*run='Macintosh HD:Bare:Bare'"
        ):
            vm.run("Bare:Bare")


@pytest.mark.long
def test_the_line_in_the_error_mends_the_test(user):
    for name in ("One", "Two"):
        build(user, name, f'console ." I am {name}"')
    test = """
        import pytest
        from pathlib import Path

        @pytest.mark.macrig(image="reference-plain", run="../One.bin", install="../Two.bin=Tests:")
        {}
        def test_it(vm):
            assert vm.run("Tests:Two") == "I am Two"
            assert vm.run(Path("One.bin")) == "I am One"
            assert vm.run(Path("Three.bin")) == "I am Three"
    """
    build(user, "Three", 'console ." I am Three"')
    user.write("tests/test_it.py", test.format('@pytest.mark.macrig(run="Tests:Two")'))
    message = user.pytest().refused(1, "../Three.bin is not installed").rung["failure"]["message"]
    lines = f'@pytest.mark.macrig(run="Tests:Two")\n        {message.splitlines()[1]}'
    user.write("tests/test_it.py", test.format(lines))
    given = user.pytest().passed().events("given")[0]["files"]
    assert {file["path"] for file in given} == {"One.bin", "Two.bin", "Three.bin"}
