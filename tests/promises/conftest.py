import shutil
import sys

import pytest
from macrig.cli.main import main
from promises.kept import V1
from support.projects import Result

collect_ignore = ["v1"]


@pytest.fixture
def old(user):
    """A user's project, as 7e53b9e left it."""
    shutil.copytree(V1 / "project", user.path, dirs_exist_ok=True)
    return user


@pytest.fixture
def ask(old, monkeypatch, capsys):
    """Runs `macrig` in that project, in this process: a hundred new ones would take a minute."""
    monkeypatch.chdir(old.path)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["macrig", *map(str, words)])
        with pytest.raises(SystemExit) as ending:
            main()
        return Result(ending.value.code, *capsys.readouterr(), old.out)

    return run
