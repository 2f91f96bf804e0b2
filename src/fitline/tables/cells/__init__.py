"""What the text of a column holds: numbers, dates, truth values or labels."""
