"""Conversations on disk: the append-only log, saved outputs, and the list of them."""
