"""What counts as a secret, and the one step that masks secrets in text."""
