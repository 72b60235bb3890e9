"""The Evals routes, and the documents that they answer with."""
