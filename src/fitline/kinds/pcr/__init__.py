"""Principal component regression."""
