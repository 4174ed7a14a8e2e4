"""The MCP server: the same modes and the same store as the command line."""
