"""Covariances, tests, influence and findings."""
