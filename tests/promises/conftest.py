import shutil
import sys

import pytest
from macrig.cli.main import main
from promises.kept import V1
from support.projects import Result

collect_ignore = ["v1", "v2"]


@pytest.fixture
def release():
    """The folder of the release whose data a test uses. Parametrize this name for another."""
    return V1


@pytest.fixture
def old(user, release):
    """A user's project, as that release left it."""
    shutil.copytree(release / "project", user.path, dirs_exist_ok=True)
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
