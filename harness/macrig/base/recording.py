"""The type of the function through which the lower layers add events to a test's record."""

from collections.abc import Callable

Record = Callable[..., None]
"""Called with an event's name and its fields, as in `record("keys", text="hello")`."""
