"""Reading a user's file, as their tool exported it, into a DataFrame."""
