"""Best subsets and stepwise search."""
