"""A machine's whole life: from its profile, through the boot and the test, to the disk check."""
