import lzma
from concurrent.futures import ProcessPoolExecutor

import pytest

from scripts.linux_images import IMAGES, provide


@pytest.fixture
def checkout(tmp_path):
    """A checkout with packed images beside it."""
    (tmp_path / "shared/linux").mkdir(parents=True)
    for name in IMAGES:
        packed = lzma.compress(name.encode() * 2_000_000, preset=0)
        (tmp_path / f"shared/linux/{name}.xz").write_bytes(packed)
    return tmp_path / "macrig"


def identities(checkout):
    folder = provide(checkout)
    return tuple((status.st_ino, status.st_mtime_ns) for status in ((folder / n).stat() for n in IMAGES))


def test_workers_that_ask_at_once_get_the_same_whole_files(checkout):
    with ProcessPoolExecutor(4) as pool:
        assert len(set(pool.map(identities, [checkout] * 4))) == 1
    for name in IMAGES:
        assert (checkout / "fixtures/linux/build" / name).read_bytes() == name.encode() * 2_000_000


def test_images_that_were_built_are_kept(checkout):
    built = checkout / "fixtures/linux/build"
    built.mkdir(parents=True)
    for name in IMAGES:
        (built / name).write_bytes(b"built")
    assert (provide(checkout) / "boot.img").read_bytes() == b"built"


def test_one_image_is_not_enough(checkout):
    (provide(checkout) / "plus.img").unlink()
    (checkout.parent / "shared/linux/plus.img.xz").unlink()
    assert provide(checkout) is None


def test_the_fixture_marks_its_test_and_gives_both_disks(linux_images, request):
    assert request.node.get_closest_marker("linux")
    assert [(linux_images / name).read_bytes()[:2] for name in IMAGES] == [b"ER", b"ER"]
