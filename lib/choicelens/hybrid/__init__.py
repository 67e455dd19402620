"""Models whose utility has a neural term."""
