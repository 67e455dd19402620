"""What every model shares, whatever its likelihood."""
