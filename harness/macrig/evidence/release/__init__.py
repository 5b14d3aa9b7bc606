"""A contract, and the audit of the evidence against it, which `macrig gate` prints."""
