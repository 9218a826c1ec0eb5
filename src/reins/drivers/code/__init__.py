"""A code quest's part in a turn."""
