import hashlib

import pytest
from promises.kept import V1, V2, key_paths, losses

DIGESTS = {
    V1: "bc09c33bf0d38d1249a9df74e0e770ca5595c3839b02b18e551999eb2411ef45",
    V2: "da4b67dba2a94471d22413d6636253960308bd3594c3b90e22a3470af10628b0",
}


@pytest.mark.parametrize("folder", DIGESTS, ids=lambda folder: folder.name)
def test_no_stored_data_has_been_edited(folder):
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()):
        if not name.endswith(".DS_Store"):
            digest.update(f"{name}\0{hashlib.sha256((folder / name).read_bytes()).hexdigest()}\0".encode())
    assert digest.hexdigest() == DIGESTS[folder], "see README.md"


@pytest.mark.parametrize(
    ("new", "kept"),
    [
        ({"a": [1, 2], "b": [], "c": "other words", "d": 0}, True),
        ({"a": [1, 9, 2], "b": [], "c": ""}, True),
        ({"a": [2, 1], "b": [], "c": ""}, False),
        ({"a": [1], "b": [], "c": ""}, False),
        ({"a": [1, 2], "b": [1], "c": ""}, False),
        ({"a": [1, 2], "b": None, "c": ""}, False),
        ({"a": [1, 2], "b": []}, False),
    ],
)
def test_only_an_addition_loses_nothing(new, kept):
    assert (losses({"a": [1, 2], "b": [], "c": "words"}, new, may_change=["c"]) == []) == kept


def test_keys_are_found_inside_lists():
    assert key_paths({"a": [{"b": 1}, {"c": 2}]}) == {"$", "$.a[]", "$.a[].b", "$.a[].c"}
