"""The public classes that every kind of fit builds on."""
