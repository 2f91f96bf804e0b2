"""Searches among the subsets of a model's terms."""
