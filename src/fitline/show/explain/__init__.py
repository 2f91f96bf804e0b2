"""Worked solutions. Each textbook route is computed from the rows, apart from the fit itself."""
