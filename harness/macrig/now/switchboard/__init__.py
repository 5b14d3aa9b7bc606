"""The NOW guest's connection: where it arrives, how it reaches a host, and why it did not come."""
