"""The formats of single classic Mac files, as pure functions."""
