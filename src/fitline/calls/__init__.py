"""A call's options: defined once, checked once, and recorded so that it can be repeated."""
