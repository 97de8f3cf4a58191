"""The recall tool: finding and fetching what has left the model's context."""
