"""Steps that several rungs share."""

from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from macrig import Application, Now, Product, Refused

HELLO = "Hello from macrig"
SLOW = "Worth the wait"


def need(now: Now, feature: str) -> None:
    if feature not in now.features:
        pytest.skip(f"unsupported: this host does not offer {feature}")


def dismiss(app: Application, text: str) -> None:
    dialog = app.dialog()
    assert text in dialog.text
    dialog.press("OK")
    app.wait_for_exit()


def verify(product: Product, text: str) -> None:
    """Run this exact product, check that it shows `text`, and check that it quits when OK is pressed."""
    dismiss(product.test(), text)


@contextmanager
def refused(*codes: str) -> Iterator[pytest.ExceptionInfo[Refused]]:
    with pytest.raises(Refused) as caught:
        yield caught
    assert caught.value.code in codes, str(caught.value)
