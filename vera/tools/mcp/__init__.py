"""MCP servers, and the two tools that reach them."""
