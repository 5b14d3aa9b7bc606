"""How a part that lies below the evidence writes to it."""

from collections.abc import Callable

Record = Callable[..., None]
"""Called with an event's name and its fields, as in `record("keys", text="hello")`."""
