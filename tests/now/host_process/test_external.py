"""A host that already runs, and a host that a profile starts."""

import json
import re
import socket
import subprocess
import sys

import pytest
from macrig.profiles.profile import load_profile
from support import app_stand_in
from support.dialling_mac import mac_dialling

APP_COMMAND = [sys.executable, app_stand_in.__file__, "{port}", "{wire_port}", "{root}", "{token_file}"]


@pytest.fixture
def running_host(user):
    server = user.start(
        "macrig",
        "host",
        "serve",
        "--port=0",
        "--wire-port=0",
        "--root=store",
        "--token-file=token",
        stderr=subprocess.STDOUT,
    )
    said = ""
    while len(ports := re.findall(r"127\.0\.0\.1:(\d+)", said)) < 2:
        said += server.stdout.readline() or pytest.fail(said)
    return [
        "--host-url",
        f"http://127.0.0.1:{ports[0]}/mcp",
        "--token-file",
        "token",
        "--wire-port",
        ports[1],
    ], server


@pytest.mark.long
def test_an_attached_host_serves_and_is_left_running(user, running_host):
    flags, server = running_host
    result = user.ladder("--rung=simple", "--rung=restart-recovery", *flags)
    assert result.outcomes == {"simple": "passed", "restart-recovery": "unsupported"}, result.text
    assert result.rungs["simple"]["identity"]["host"] == "attached"
    assert server.poll() is None

    user.write("token", "x" * 40)
    user.ladder("--rung=simple", *flags).refused(1, "does not accept the token")
    user.ladder("-n", "2", *flags).refused(2, "one test at a time")


@pytest.mark.long
def test_a_host_that_drives_another_guest_is_no_evidence(user, running_host, tmp_path):
    flags, _ = running_host
    with mac_dialling(flags[-1], tmp_path), socket.create_server(("127.0.0.1", 0)) as elsewhere:
        result = user.ladder("--rung=simple", *flags[:-1], elsewhere.getsockname()[1])
    assert result.refused(1).cause == ("qualify", "wrong-guest")


def test_a_host_command_that_fails_is_quoted(user):
    user.profile("broken", 'host.command = ["sh", "-c", "echo no display; exit 4", "{token_file}"]')
    result = user.ladder("--image=broken", "--rung=simple").refused(1, "exited with status 4", "no display")
    assert result.rung["cleanup"] == "clean"


def test_a_host_whose_port_was_taken_gets_another(user):
    script = 'if mkdir drawn; then echo Address already in use; exit 1; fi; exec "$@"'
    user.profile("unlucky", f"host.command = {json.dumps(['sh', '-c', script, 'sh', *APP_COMMAND])}")
    user.tests("def test_it(now): assert now.projects() == {}").pytest("--macrig-image=unlucky").passed()


def test_the_driver_sends_the_app_nothing_twice_and_nothing_fatal(user):
    user.profile("app", f"host.command = {json.dumps(APP_COMMAND)}")
    user.tests("""
        from macrig.rungs.lossy_proxy import losing_the_reply_to
        def test_it(vm, now):
            padding = {f"Part{n}.fth": "\\\\ padding\\n" * 2000 for n in range(5)}
            project = now.create_project("Large", {**now.sample("hello"), **padding})
            with losing_the_reply_to(now, "stage"), pytest.raises(macrig.OutcomeUnknown, match="loop_status"):
                project.stage()
            assert len(now.loop_status().values("Retained candidate")) == 1
            with pytest.raises(macrig.InputError, match="crashes"):
                now.call("now_development", {"operation": "catalog"})
            both = [{"path": "A", "fork": fork, "finderType": "TEXT"} for fork in ("data", "resource")]
            with pytest.raises(macrig.InputError, match="crashes"):
                now.call("now_projects", {"operation": "apply", "changes": both})
    """)
    user.pytest("--macrig-image=app").passed()
    assert (user.out / "test_it/host.log").read_text().count("now_development stage\n") == 1


def test_the_apps_recipe_writes_its_settings_and_runs_it(user):
    defaults = user.write(
        "bin/defaults", '#!/bin/sh\ncase $1 in read) echo Host;; *) echo "$@" >> "$NOW_APP/written";; esac'
    )
    program = user.write(
        "An App.app/Contents/MacOS/Host", '#!/bin/sh\necho "$NOW_PREFS_SUFFIX $NOW_AGENT_SOCKET_SUFFIX $1"'
    )
    for script in (defaults, program):
        script.chmod(0o755)
    command = load_profile("os91-now-app", user.path).settings.host.command
    values = {"{lane}": "macrig-1", "{port}": "6001", "{wire_port}": "6002"}
    environment = {"PATH": f"{defaults.parent}:/usr/bin:/bin", "NOW_APP": str(program.parents[2])}
    said = subprocess.check_output([values.get(word, word) for word in command], env=environment, text=True)
    assert said == "macrig-1 macrig-1 --open-mirror\n"
    written = (program.parents[2] / "written").read_text()
    for setting in ("listenPort -int 6002", "mcp.http.port -int 6001", "mcp.http.enabled -bool true"):
        assert f"write dev.newoldworld.now.settings.macrig-1 {setting}" in written
