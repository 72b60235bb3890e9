"""Connections to the database, and the ids and encrypted values that every app stores in it."""
