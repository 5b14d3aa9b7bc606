"""The run folder and the event log, on a full disk."""

import resource

import pytest
from macrig.evidence.events import EventLog, read_events
from macrig.evidence.run import Plan
from macrig.evidence.run_folder import RunFolder
from macrig.evidence.verify import verify


def test_events_that_found_no_room_are_written_once_there_is(tmp_path):
    log, usual = EventLog(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50, usual[1]))
    try:
        for number in range(3):
            log.record("step", number=number)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    log.close()
    assert log.write_error
    assert [event["number"] for event in read_events(tmp_path)] == [0, 1, 2]


def test_a_run_that_could_not_be_sealed_is_incomplete_and_not_tampered_with(tmp_path):
    folder = RunFolder(tmp_path / "run", Plan("one", [{"name": "a", "nodeid": "a", "folder": "a"}]))
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8192, usual[1]))  # Room for run.json, and not for the page.
    try:
        with pytest.raises(OSError, match="too large"):
            folder.finish(interrupted=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
        folder.close()
    assert (verify(folder.path).verdict, verify(folder.path).problems) == ("incomplete", [])
