"""What runs unasked, what asks, and what the user has granted."""
