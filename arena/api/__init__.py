"""The Arena's routes, and the documents that they answer with."""
