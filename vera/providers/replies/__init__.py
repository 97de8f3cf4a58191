"""Reading a reply out of what a model really writes, whichever API carried it."""
