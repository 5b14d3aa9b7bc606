"""The back end of `ui` that needs nothing in the guest: it reads Mac OS's records in memory, and acts by input."""
