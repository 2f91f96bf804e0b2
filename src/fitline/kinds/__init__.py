"""One folder for each kind of fit: its estimator, its model and its view."""
