"""The file formats, digests and receipts that NOW defines, as pure functions."""
