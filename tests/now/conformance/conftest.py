from support.host_fixtures import deadlines, guest, host, token_file  # noqa: F401
