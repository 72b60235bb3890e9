"""Suites whose cases come from rows of data and a template. Start at `expansion`, which runs the steps."""
