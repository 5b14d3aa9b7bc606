"""The built-in host of one machine."""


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
    assert user.pytest().refused(1, "killed by SIGINT").cause == ("qualify", "host-refused")
