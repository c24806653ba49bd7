"""Plots and the HTML report, from result objects. They need no display."""
