"""Reads and checks what people type or upload, and reports every fault with its place.

`documents.py` turns bytes into a tree, and `fields.py` checks the tree's values.
"""
