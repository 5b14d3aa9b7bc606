"""A machine's disks, from the base images to the disk check."""
