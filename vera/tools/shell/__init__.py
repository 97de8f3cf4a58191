"""The bash tool, and how its commands are run and ended."""
