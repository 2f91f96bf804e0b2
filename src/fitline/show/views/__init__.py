"""What a result must tell of itself to be printed, drawn, explained and reported."""
