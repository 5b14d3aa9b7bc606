"""`macrig image qualify`."""

import pytest
from macrig import ClassicFile
from macrig.disk.reference import reference_files, write_reference_disk
from support.images import failing


def test_offline_qualification_names_what_mpw_lacks_without_booting(user, disk):
    write_reference_disk(disk, reference_files() | {"MPW:ToolServer": ClassicFile(b"x", type="APPL")})
    assert user.macrig("image", "add", "os91", disk).status == 0
    result = user.macrig("image", "qualify", "os91", "--json").refused(1)
    assert set(failing(result)) == {"MrC", "Interfaces&Libraries"}
    assert "boots" not in result.out


@pytest.mark.long
def test_a_wrong_path_to_the_projects_folder(user):
    user.profile("astray", 'wire.projects = "Applications"')
    (check,) = failing(user.macrig("image", "qualify", "astray", "--json").refused(1)).values()
    assert "Set projects under [wire]" in check["remedy"]


@pytest.mark.long
def test_a_guest_without_now_gets_advice_that_fits(user, linux_images):
    user.macrig("image", "add", "linux", linux_images / "boot.img").refused(0, "a guest without NOW")
    result = user.macrig("image", "qualify", "linux").refused(
        0, "pytest --macrig-image=linux", "was not tried", "keyboard was tried: it works", "it does not work"
    )
    assert "NOW" not in result.out
    user.ladder("--image", "linux").refused(2, "cannot shut linux down", "pytest --macrig-image=linux")
