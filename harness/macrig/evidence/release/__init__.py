"""The release gate: a contract, and the audit of the evidence against it."""
