"""Slash commands. They act on a session and return what to show, so both front ends can use them."""
