"""Decides whether an answer passes. Nothing here has a database, a clock or a network."""
