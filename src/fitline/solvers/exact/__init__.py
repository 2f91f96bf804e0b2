"""Least squares that checks its own digits."""
