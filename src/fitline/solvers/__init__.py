"""Solvers take arrays and return arrays. They know nothing of files or formulas."""
