"""The project's own disk images: adding, baking and qualifying one."""
