"""Cross-validation: folds, the sums that each fold needs, and the curve of errors."""
