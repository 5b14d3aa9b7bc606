from support.disk_fixtures import hfs, volumes  # noqa: F401
