"""fitline and its peers, timed side by side. Run `python -m benchmarks` from the project's root."""
