"""The pointer: seeing where it is, bringing it to a target, and choosing from menus."""
