"""Signing in, for browsers."""
