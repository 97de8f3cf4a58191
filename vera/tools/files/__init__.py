"""The tools that read, search and change files."""
