"""The NOW guest's dial: where it arrives, how it reaches a host, and why it did not come."""
