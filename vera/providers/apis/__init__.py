"""One module for each wire format: how a request is written and how its stream is read."""
