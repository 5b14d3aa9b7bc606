"""The built-in NOW host."""
