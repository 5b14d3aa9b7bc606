"""The built-in host of one machine."""

import contextlib
import json
import os
import signal
import socket

from macrig.now.host_process.builtin import HostFactory
from support.macos_kernel import collect_garbage, imitates_macos


def test_a_host_whose_parent_died_still_ends_with_its_rung(user):
    user.tests("""
        import psutil

        def test_orphan(now):
            global host
            host = psutil.Process(now.host.pid)
            host.parent().kill()

        def test_next(vm):
            assert not host.is_running() or host.status() == psutil.STATUS_ZOMBIE
    """)
    user.pytest().passed()


def test_a_host_that_is_killed_as_it_loads_is_named_without_its_traceback(user):
    user.write("shadow/h11.py", "raise KeyboardInterrupt")
    user.tests("os.environ['PYTHONPATH'] = 'shadow'\ndef test_it(now): pass")
    result = user.finish(user.start_pytest())  # A new process, since a fork has h11 loaded already.
    assert result.refused(1, "killed by SIGINT").cause == ("qualify", "host-refused")


def test_ending_a_host_does_not_wait_for_its_factory_to_load(tmp_path, monkeypatch):
    (tmp_path / "h11.py").write_text("import signal\nsignal.pause()")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(HostFactory, "_ask", never_to_kill(HostFactory._ask))
    with contextlib.closing(HostFactory()) as factory:
        number, report = factory.start(tmp_path / "store", "token", tmp_path / "host.log")
        with report:
            factory.kill(number)
            assert factory._child.process.returncode == -signal.SIGKILL


@imitates_macos
def test_a_request_outlasts_the_flush_of_sockets_in_flight(tmp_path, monkeypatch):
    in_flight, send_fds = [], socket.send_fds

    def watched(channel, buffers, descriptors):
        in_flight.extend(map(os.dup, descriptors))
        return send_fds(channel, buffers, descriptors)

    monkeypatch.setattr(socket, "send_fds", watched)
    with contextlib.closing(HostFactory()) as factory:
        factory.load()
        factory._child.process.send_signal(
            signal.SIGSTOP
        )  # It takes no request, as when it is still loading.
        _, report = factory.start(tmp_path / "store", "t" * 64, tmp_path / "host.log")
        assert in_flight
        collect_garbage(in_flight, os.getpid())
        factory._child.process.send_signal(signal.SIGCONT)
        with report:
            answer = os.read(report.fileno(), 512)
            assert answer, factory.last_words
            socket.create_connection(("127.0.0.1", json.loads(answer)["port"])).close()


def never_to_kill(ask):
    def asking(factory, request):
        assert "kill" not in request, "a factory that is still loading would not answer"
        return ask(factory, request)

    return asking
