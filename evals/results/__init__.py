"""A run as a value, its statistics, and the comparison of two runs. Nothing here imports Django."""
