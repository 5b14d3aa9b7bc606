# test_prepared.py
import pytest


def with_a_document(vm):
    vm.now.files.put("Document", "first draft")


@pytest.mark.macrig(prepare=with_a_document)
def test_from_there(now):
    now.files.trash("Document")


@pytest.mark.macrig(prepare=with_a_document)
def test_from_there_again(now):
    assert now.files.stat("Document")
