"""Classic Mac files, projects and digests, and the one reader of the files that users give."""
