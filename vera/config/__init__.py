"""Configuration: where it lives, how it is read and saved, and the policy that it resolves to."""
