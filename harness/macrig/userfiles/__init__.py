"""The one reader of the files that users hand over, archives and disk images included."""
