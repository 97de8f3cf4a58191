"""What calls changed in the project: recording it, showing it and undoing it."""
