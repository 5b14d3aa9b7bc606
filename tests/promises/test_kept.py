import hashlib

import pytest
from promises.kept import V1, key_paths, losses


def test_nothing_in_v1_has_been_edited():
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(V1).as_posix() for path in V1.rglob("*") if path.is_file()):
        if not name.endswith(".DS_Store"):
            digest.update(f"{name}\0{hashlib.sha256((V1 / name).read_bytes()).hexdigest()}\0".encode())
    assert digest.hexdigest() == "cf063d26b2ee3f9e48d1d78294f71a0007a6b86f334384c019687d64b8cb53ec", (
        "see README.md"
    )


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
