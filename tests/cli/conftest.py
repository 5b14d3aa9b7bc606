from support.disk_fixtures import hfs, volumes  # noqa: F401
from support.host_fixtures import deadlines, guest, host, token_file  # noqa: F401
