"""Which blocks ask for an error by name."""

import ast
import contextlib
import gc
import linecache
import sys
import textwrap
import threading
import traceback
import unittest

import macrig
import pytest
from macrig.base.expected_errors import is_asked_for


class Machine:
    @property
    def now(self):
        raise AssertionError("a property was run")


def is_asked_for_in(source):
    """Run `source`, in which `crash()` raises, and return what was decided as it raised."""
    answers = []

    def crash():
        error = macrig.Crashed("Notes", 11, "has unexpectedly quit")
        answers.append(is_asked_for(error, traceback.walk_stack(sys._getframe())))
        raise error

    source = "\n" + textwrap.dedent(source)
    linecache.cache["<example>"] = (len(source), None, source.splitlines(keepends=True), "<example>")
    names = {"crash": crash, "Crashed": macrig.Crashed, "vm": Machine(), "case": unittest.TestCase()}
    modules = {"macrig": macrig, "pytest": pytest, "contextlib": contextlib, "threading": threading}
    with contextlib.suppress(Exception, pytest.fail.Exception):
        exec(compile(source, "<example>", "exec"), names | modules)
    (answer,) = answers
    return answer


@pytest.mark.parametrize(
    "source",
    [
        "with pytest.raises(macrig.Crashed):\n    crash()",
        "with pytest.raises(Crashed, match='type 11') as raised: crash()",
        "with pytest.raises(expected_exception=(KeyError, Crashed)):\n    crash()",
        "pytest.raises(Crashed, crash)",
        "def test(expectation):\n    with expectation:\n        crash()\ntest(pytest.raises(Crashed))",
        "with contextlib.nullcontext(), contextlib.suppress(Crashed):\n    crash()",
        "with case.assertRaises(Crashed):\n    crash()",
        "try:\n    crash()\nexcept KeyError:\n    pass\nexcept macrig.Crashed:\n    pass",
        "ERRORS = (Crashed, KeyError)\ntry:\n    crash()\nexcept ERRORS:\n    pass",
        "def step():\n    crash()\nwith pytest.raises(Crashed):\n    step()",
    ],
)
def test_by_name(source):
    assert is_asked_for_in(source)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize(
    "source",
    [
        "crash()",
        "with pytest.raises(macrig.MacrigError):\n    crash()",
        "with pytest.raises(Crashed, match='type 3'):\n    crash()",
        "try:\n    crash()\nexcept macrig.GuestError:\n    pass",
        "try:\n    crash()\nexcept:\n    pass",
        "try:\n    crash()\nexcept Exception:\n    pass\nexcept Crashed:\n    pass",
        "try:\n    crash()\nexcept Crashed:\n    print('it crashed')\n    raise",
        "try:\n    pass\nexcept Crashed:\n    pass\nelse:\n    crash()",
        "with contextlib.suppress(Crashed):\n    pass\ncrash()",
        "with contextlib.suppress(Crashed):\n    def later():\n        crash()\nlater()",
        "with pytest.raises(Crashed):\n    (t := threading.Thread(target=lambda: crash())).start(); t.join()",
        "with contextlib.nullcontext(lambda: vm.now.host):\n    crash()",
    ],
)
def test_not_by_name(source):
    assert not is_asked_for_in(source)


def test_no_finalizer_runs_while_source_is_parsed(monkeypatch):
    parse, collecting = ast.parse, []
    monkeypatch.setattr(ast, "parse", lambda source: collecting.append(gc.isenabled()) or parse(source))
    assert is_asked_for_in("with pytest.raises(Crashed):\n    crash()  # This source is new to the cache.")
    monkeypatch.undo()
    assert set(collecting) == {False} and gc.isenabled()
