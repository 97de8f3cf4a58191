"""`vera --demo`: a scripted stand-in model drives the real tools and the real context manager."""
