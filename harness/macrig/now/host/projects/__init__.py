"""Projects, their revisions and their workspaces. No guest is involved."""
