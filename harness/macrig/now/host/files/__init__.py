"""The guest's shared folder: listing it, changing it and moving files to and from it."""
