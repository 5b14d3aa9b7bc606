"""A pure decoder of Mac OS's records, which needs only a function that reads logical memory."""
