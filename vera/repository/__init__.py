"""The text that a repository, or the user, leaves for the model: instructions, skills and custom commands."""
