"""Everything that knows New Old World (NOW): its wire protocol, the built-in host, and the client that tests use."""
