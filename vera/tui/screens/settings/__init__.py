"""The screens under /settings, /model and /effort."""
