"""Signing in, for programs."""
