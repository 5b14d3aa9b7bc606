"""The MCP client through which a test reaches a NOW host."""
