"""Cross-validation of any of the solvers."""
