"""The chat screen: the composer, the prompts, the status line and their keys."""
