"""What macrig knows of one QEMU's keyboard and mouse, which all that send input to it share."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class InputState:
    low_memory: int | None = None
    """The physical address of Mac OS's low memory, once it is found."""
    searched_at: float = float("-inf")
    """When low memory was last searched for in vain."""
    keys_to_hold: list[str] = field(default_factory=list)
    """The modifiers of the open `holding` blocks. The QEMU that takes this one's place gets the same list."""
    keys_held: list[str] = field(default_factory=list)
    """The modifiers that are down in this QEMU."""
    shows_keys: bool = True
    """False once KeyMap has failed to show a modifier."""
    typed_at: float = float("-inf")
    """When the last key without Command was sent, unless it is known not to have gone to the Finder's desktop."""
    key_pace: Any = None
    pointer: Any = None
    """These two are made at their first use, by `pace_of` and `pointer_of`."""
