from support.guest_fixtures import make_disk, native  # noqa: F401
