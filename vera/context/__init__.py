"""What the model sees: the projection of the log, its size, and the compactions that keep it inside the window."""
