"""Regression that resists outliers in the response: Huber's M-estimate."""
