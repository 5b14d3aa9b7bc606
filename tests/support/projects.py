"""A user's project in a folder of its own, in which real pytest and macrig processes run."""

import contextlib
import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import macrig
from macrig.evidence.events import read_events

from scripts import fork_server

SECONDS = 240


@dataclass
class Result:
    status: int
    out: str
    err: str
    folder: Path

    @property
    def text(self):
        return self.out + self.err

    @property
    def run(self):
        return json.loads((self.folder / "run.json").read_text())

    @property
    def rungs(self):
        return {rung["name"]: rung for rung in self.run["rungs"]}

    @property
    def rung(self):
        (only,) = self.run["rungs"]
        return only

    @property
    def outcomes(self):
        return {name: rung["outcome"] for name, rung in self.rungs.items()}

    @property
    def cause(self):
        """The stage and category of the only rung's failure."""
        failure = self.rung["failure"] or {}
        return failure.get("stage"), failure.get("category")

    def events(self, kind, name=None):
        rung = self.rungs[name] if name else self.rung
        return [event for event in read_events(self.folder / rung["folder"]) if event["event"] == kind]

    def passed(self):
        assert self.status == 0, self.text
        assert set(self.outcomes.values()) == {"passed"}, self.text
        return self

    def refused(self, status, *words):
        assert self.status == status, self.text
        assert "Traceback" not in self.text, self.text
        for word in words:
            assert word in self.text, self.text
        return self


def passing_cases(junit_file):
    cases = ElementTree.parse(junit_file).iter("testcase")
    bad = ("failure", "error", "skipped")
    return [case.get("name") for case in cases if all(case.find(tag) is None for tag in bad)]


class UserProject:
    def __init__(self, path, cache):
        self.path = path
        self.cache = cache
        self.environment = {}
        self.out = path / "run"
        self._started = []
        self.write("pyproject.toml", "[tool.pytest.ini_options]\n")

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def tests(self, text):
        imports = "import os, signal, sys, time, pytest, macrig\nfrom pathlib import Path\n"
        self.write("test_it.py", imports + textwrap.dedent(text))
        return self

    def profile(self, name, text="", extends="reference"):
        self.write(f"vm-images/{name}.toml", f'format = 1\nextends = "{extends}"\n' + textwrap.dedent(text))
        return name

    def _whole_environment(self):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST_", "MACRIG_"))}
        ours = {"MACRIG_CACHE": str(self.cache), "COLUMNS": "200"}
        # They are installed only to be tried with macrig, and two of them exclude each other.
        ours["PYTEST_ADDOPTS"] = "-p no:pytest-retry -p no:rerunfailures -p no:timeout"
        return inherited | ours | self.environment

    def _pytest_command(self, arguments):
        quick = ("-p", "no:hypothesispytest", "-p", "no:anyio", "-p", "no:cacheprovider")
        return "pytest", *quick, f"--macrig-out={self.out}", *arguments

    def start(self, module, *arguments, **options):
        """Start `python -m MODULE` as a child of this process, with nothing imported ahead."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-m", module, *map(str, arguments)]
        self._started.append(
            subprocess.Popen(command, env=self._whole_environment(), **pipes | {"cwd": self.path} | options)
        )
        return self._started[-1]

    def start_pytest(self, *arguments, **options):
        return self.start(*self._pytest_command(arguments), **options)

    def python(self, *command, typed=None):
        """Run `python -m COMMAND` to its end, in a fork that has macrig's dependencies loaded where it can."""
        environment = self._whole_environment()
        if not fork_server.can_fork(environment):
            return self.finish(self.start(*command), typed)
        done = fork_server.run(list(map(str, command)), environment, self.path, SECONDS, typed or "")
        return Result(done.returncode, done.stdout, done.stderr, self.out)

    def finish(self, process, typed=None):
        out, err = process.communicate(typed, timeout=SECONDS)
        return Result(process.returncode, out, err, self.out)

    @contextlib.contextmanager
    def open_vm(self, *arguments, **options):
        """In this process. `result` then reads its run folder."""
        address = os.environ.get(fork_server.ADDRESS)
        popen = fork_server.forking_popen(address) if address else subprocess.Popen
        with (
            mock.patch.object(subprocess, "Popen", popen),
            macrig.open_vm(*arguments, root=self.path, out=self.out, **options) as vm,
        ):
            yield vm

    @property
    def result(self):
        return Result(0, "", "", self.out)

    def pytest(self, *arguments, typed=None):
        return self.python(*self._pytest_command(arguments), typed=typed)

    def macrig(self, *arguments, typed=None):
        return self.python("macrig", *arguments, typed=typed)

    def ladder(self, *arguments):
        return self.macrig("ladder", "--out", self.out, *arguments)

    def close(self):
        for process in self._started:
            with process:
                process.kill()
