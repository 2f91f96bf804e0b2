"""Model files: strict, versioned JSON with no rows and no code."""
