"""Creating, building and testing a project in the guest."""
