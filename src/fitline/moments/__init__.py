"""Mergeable cross-products: the record, the passes that fill it and their kernels."""
