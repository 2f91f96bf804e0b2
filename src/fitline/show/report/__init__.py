"""The report: one HTML page that needs no network, with a calculator in it."""
