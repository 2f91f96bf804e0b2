"""Ways out: text, notebook display, plots, reports and worked solutions."""
