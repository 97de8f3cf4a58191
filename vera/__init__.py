"""Vera: a terminal coding agent for long conversations."""

__version__ = "0.2.1"
