"""Least squares, with inference."""
