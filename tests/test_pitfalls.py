"""The ways in which a rig of QEMU machines is known to go wrong, and the tests that hold macrig to each."""

import re
from pathlib import Path

PITFALLS = {
    "pytest is killed, and its machines live on": [
        "plugin/test_interrupts.py::test_nothing_is_alive_five_seconds_later",
        "plugin/test_interrupts.py::test_a_killed_runs_scratch_is_private_and_the_next_run_removes_it",
        "base/test_child.py::test_a_child_outlives_the_thread_that_started_it",
    ],
    "Ctrl-C falls in set-up or teardown, or reaches QEMU": [
        "plugin/test_interrupts.py::test_ctrl_c_outside_the_body_leaves_nothing",
        "base/test_child.py::test_a_child_is_out_of_reach_of_ctrl_c_at_the_terminal",
    ],
    "a folder is too deep for a socket's path": ["base/test_sockets.py::test_folders_too_deep_for_a_socket"],
    "QEMU reads a comma or a colon in a path as syntax": [
        "machine/test_command.py::test_commas_and_colons_in_every_path"
    ],
    "two programs want one port": [
        "machine/test_command.py::test_qemu_listens_only_for_the_worker_on_a_loopback_port_of_its_own_choice",
        "plugin/test_xdist.py::test_two_runs_at_once_have_their_own_guests_and_hosts",
        "rig/hosts/test_external.py::test_a_host_whose_port_was_taken_gets_another",
    ],
    "unread serial output freezes QEMU, which then ignores SIGTERM": [
        "machine/test_serial.py::test_output_that_nobody_reads_does_not_freeze_qemu",
        "machine/test_qemu.py::test_a_frozen_qemu_is_named_hung_up_on_and_killed",
    ],
    "QEMU has gone, and a wait goes on": [
        "plugin/test_faults.py::test_qemu_refusing_to_start_is_quoted",
        "plugin/test_faults.py::test_qemu_killed_mid_test",
        "machine/test_qemu.py::test_the_monitors_end_after_quit_is_no_error",
    ],
    "the monitor never greets, as when another client has it": [
        "machine/test_qemu.py::test_a_monitor_that_never_greets_is_given_up",
        "machine/test_command.py::test_qemu_listens_only_for_the_worker_on_a_loopback_port_of_its_own_choice",
    ],
    "exit status 0 is taken for a shutdown": [
        "rig/disks/test_gate.py::test_a_reset_is_not_a_power_off",
        "plugin/test_faults.py::test_qemu_killed_behind_a_passing_body",
        "rig/test_shutdown.py::test_an_ignored_power_button_ends_in_a_stop_that_is_recorded_as_forced",
    ],
    "a disk is read while QEMU holds it": [
        "disk/test_check.py::test_an_image_that_a_machine_holds_is_unknown"
    ],
    "an overlay names its base by a relative path or the wrong format": [
        "disk/test_overlay.py::test_an_overlay_finds_a_relative_base_with_a_misleading_suffix"
    ],
    "the disk fills, and the paused guest looks hung": [
        "rig/test_stages.py::test_too_little_room_is_refused_before_qemu_starts",
        "machine/test_qemu.py::test_a_guest_paused_by_a_failed_write_is_this_computers_fault",
        "rig/test_stages.py::test_a_full_disk_is_named_whatever_it_led_to",
    ],
    "a saved state fails quietly, or belongs to another machine": [
        "rig/disks/test_warm.py::test_an_image_that_does_not_restore_boots_cold_and_says_so",
        "rig/disks/test_warm.py::test_a_restored_guest_that_is_another_is_not_used",
        "rig/disks/test_warm.py::test_the_key_covers_all_that_could_make_a_state_wrong",
    ],
    "a screenshot has another format or size, or fails": [
        "machine/test_screen.py::test_a_screen_of_another_size_is_only_a_mismatch_and_is_kept_as_png",
        "machine/test_screen.py::test_a_failed_screenshot_does_not_hide_the_error",
    ],
    "input is cut or dropped without a word": [
        "machine/test_firmware.py::test_the_firmware_prompt",
        "machine/test_firmware.py::test_a_line_that_the_firmware_would_cut_is_refused",
        "machine/test_keyboard.py::test_no_key_of_a_long_line_is_lost",
    ],
    "xdist workers repeat shared work, and their records are lost": [
        "plugin/test_xdist.py::test_one_worker_makes_the_warm_state_while_the_other_waits",
        "plugin/test_xdist.py::test_remote_workers_send_their_evidence_back",
    ],
}


def test_each_pitfall_names_tests_that_exist():
    assert len(PITFALLS) == 16
    for tests in PITFALLS.values():
        assert tests
        for file, name in (test.split("::") for test in tests):
            assert re.search(rf"^def {name}\(", (Path(__file__).parent / file).read_text(), re.M), name
