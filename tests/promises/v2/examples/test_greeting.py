# test_greeting.py
from pathlib import Path

import pytest
from macrig import BuildFailed

SOURCES = Path(__file__).parent / "Hello"


def test_it_greets(now):
    project = now.create_project("Hello", SOURCES)
    app = project.stage().build().test()
    dialog = app.dialog()
    assert (dialog.text, dialog.buttons) == ("Hello from macrig", ["OK"])
    dialog.press("OK")
    app.wait_for_exit()


def test_a_mistake_is_reported(now):
    sources = now.sample("hello")
    project = now.create_project("Hello", sources)
    project.edit({sources.main: "this is not source;"})
    with pytest.raises(BuildFailed) as failure:
        project.stage().build()
    assert sources.main in failure.value.transcript
