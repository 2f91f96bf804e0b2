"""From a call to its rows, and what every kind of fit does with rows."""
