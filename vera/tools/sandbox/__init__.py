"""The operating-system sandbox: what a command sees and may change, and how each system enforces that."""
