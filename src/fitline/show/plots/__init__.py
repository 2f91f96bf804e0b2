"""Plots. A kind lists its panels, their rows are gathered together, and then they are drawn."""
