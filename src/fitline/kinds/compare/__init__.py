"""Ranking models by nested cross-validation."""
