"""Noting the files that a run uses. What the audit makes of them is in release/test_subject.py."""

import contextlib

from macrig.base import opened_files
from macrig.evidence.checkout import NONE, Checkout
from macrig.evidence.events import EventLog
from macrig.evidence.used_files import UsedFiles


def test_opened_files_do_not_pile_up_outside_a_checkout(tmp_path):
    opened_files._on_event("open", (file := __file__, "r", 0), None)
    with contextlib.closing(EventLog(tmp_path / "rung")) as events:
        UsedFiles(Checkout(None, NONE), []).record(events, None, [])
    assert file not in opened_files.take_read()
