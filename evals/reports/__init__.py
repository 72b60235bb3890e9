"""A command's results for the terminal, and as HTML, JSON and JUnit."""
