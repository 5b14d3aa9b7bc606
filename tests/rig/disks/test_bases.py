"""Finding a profile's base images."""


def test_a_folder_is_attached_as_a_cd(user):
    user.write("Shared/Read Me.txt", "hello")
    user.tests("""
        @pytest.mark.macrig(image="firmware", attach="Shared")
        def test_it(vm):
            assert "Read" in vm.firmware.run("dir cd:2,\\\\")
    """)
    result = user.pytest("--macrig-cold").passed()
    assert [disk["name"] for disk in result.rung["identity"]["disks"]] == ["Shared"]
    assert "media=cdrom" in (user.out / "test_it/qemu-command.log").read_text()
