"""Text files as grids."""
