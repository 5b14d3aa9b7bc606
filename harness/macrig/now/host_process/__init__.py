"""The NOW host of one machine."""
