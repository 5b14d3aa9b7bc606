import pytest
from macrig.disk.reference import write_reference_disk


@pytest.fixture
def disk(user):
    write_reference_disk(path := user.path / "My Mac, é.dsk")
    return path
