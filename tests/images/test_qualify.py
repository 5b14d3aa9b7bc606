"""`macrig image qualify`."""

import json

import pytest
from macrig.classic.files import ClassicFile
from macrig.disk.reference import reference_files, write_reference_disk


@pytest.fixture
def disk(user):
    write_reference_disk(path := user.path / "My Mac, é.dsk")
    return path


def failing(result):
    return {check["name"]: check for check in json.loads(result.out)["checks"] if not check["ok"]}


def test_offline_qualification_names_what_mpw_lacks_without_booting(user, disk):
    write_reference_disk(disk, reference_files() | {"MPW:ToolServer": ClassicFile(b"x", type="APPL")})
    assert user.macrig("image", "add", "os91", disk).status == 0
    result = user.macrig("image", "qualify", "os91", "--json").refused(1)
    assert set(failing(result)) == {"MrC", "Interfaces&Libraries"}
    assert "boots" not in result.out


def test_a_wrong_path_to_the_projects_folder(user):
    user.profile("astray", 'wire.projects = "Applications"')
    (check,) = failing(user.macrig("image", "qualify", "astray", "--json").refused(1)).values()
    assert "Set projects under [wire]" in check["remedy"]
