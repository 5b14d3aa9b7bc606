"""Failures are tied to a stage, and to a fault of this computer where there is one."""

import pytest

COLD_FIRMWARE = ("--macrig-image=firmware", "--macrig-cold")


def test_too_little_room_is_refused_before_qemu_starts(user):
    user.tests(
        "import macrig.rig.private_folders\nmacrig.rig.private_folders.MIN_FREE_BYTES = 2**62\ndef test_it(vm): pass"
    )
    result = user.pytest(*COLD_FIRMWARE).refused(1, "MiB are free in")
    assert (result.cause, result.events("qemu-started")) == (("prepare", "host-fault"), [])


@pytest.mark.parametrize("body", ['vm.serial.expect("never", timeout=0)', "pass"], ids=["timeout", "nothing"])
def test_a_full_disk_is_named_whatever_it_led_to(user, body):
    user.tests(f"""
        @pytest.mark.macrig(image="firmware", cold=True)
        def test_it(vm):
            macrig.rig.failures._FULL_BYTES = 2**62
            {body}
    """)
    assert user.pytest().refused(1, "is full. Make room").cause[1] == "host-fault"


@pytest.mark.parametrize(
    ("writer", "mark", "body"),
    [
        ("macrig.cache.store.Entry.publish", "prepare=lambda vm: None", "pass"),
        ("macrig.rig.disks.saved_state.SavedState.seal", "", "vm.checkpoint()"),
        ("pathlib.Path.mkdir", "", "vm.checkpoint()"),
    ],
    ids=["prepared", "sealed", "folder"],
)
def test_a_state_that_finds_no_room_is_not_blamed_on_the_test(user, writer, mark, body):
    user.tests(f"""
        from unittest import mock
        no_room = mock.patch({writer!r}, side_effect=OSError(28, "No space left on device"))

        @pytest.fixture
        def full(request):
            if not {bool(mark)}:
                request.getfixturevalue("vm")
            with no_room:
                yield

        @pytest.mark.macrig(image="firmware", {mark or "cold=True"})
        def test_it(full, vm): {body}
    """)
    assert user.pytest().refused(1, "this computer failed: [Errno 28]").cause[1] == "host-fault"


def test_a_file_that_the_users_preparation_cannot_open_is_the_tests_failure(user):
    user.tests("""
        @pytest.mark.macrig(prepare=lambda vm: open("absent"))
        def test_it(vm): pass
    """)
    assert user.pytest(*COLD_FIRMWARE).refused(1, "FileNotFoundError").cause == ("prepare", "test-failed")
