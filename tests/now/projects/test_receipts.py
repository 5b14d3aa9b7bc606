"""A host or guest that answers about something else is never believed. Here a real host's answers are altered."""

import pytest
from macrig import GuestError
from macrig.now.client.qualification import qualify

ZEROS = "0" * 64


@pytest.fixture
def alter(now, monkeypatch):
    transport = now._session.transport
    real = transport.request

    def install(change):
        def request(method, params, seconds):
            reply = real(method, params, seconds)
            change(params["arguments"].get("operation") or params["name"], reply["structuredContent"])
            return reply

        monkeypatch.setattr(transport, "request", request)

    return install


@pytest.mark.parametrize(
    ("operation", "label", "value"),
    [
        ("stage", "Digest", ZEROS),
        ("build-status", "Source digest", ZEROS),
        ("build-status", "Toolchain", "other@1"),
        ("test", "Product digest", ZEROS),
    ],
)
def test_a_receipt_for_something_else(vm, now, alter, operation, label, value):
    def change(called, result):
        for row in result["completed"]["groups"][0]["rows"] if called == operation else ():
            row["value"] = value if row["label"] == label else row["value"]

    alter(change)
    with pytest.raises(GuestError, match=value) as caught:
        now.create_project("Brief", {"Main.fth": ": main  300 pause ;"}).stage().build().test()
    assert caught.value.category == "identity-mismatch"
    assert ("sealed" in str(caught.value)) == (operation == "stage"), "a later step caught it"


def test_every_missing_component_is_named_even_if_the_guest_says_qualified(now, alter):
    def change(called, result):
        if called == "now_development_environment":
            rows = result["completed"]["groups"][0]["rows"]
            rows += [{"label": name, "value": "not found"} for name in ("ToolServer", "MrC")]
            rows[0]["value"] = "not chosen"

    alter(change)
    with pytest.raises(GuestError, match=r"(?s)no Projects folder.*ToolServer and MrC not found"):
        qualify(now._session)


def test_a_host_without_our_schemas_is_refused(now, alter):
    alter(
        lambda called, result: (
            result.get("health", {}).get("compatibility", {}).update(schemaRevisions=["ckproject/2"])
        )
    )
    with pytest.raises(GuestError, match=r"needs the schemas ckproject/1.*has ckproject/2"):
        qualify(now._session)
