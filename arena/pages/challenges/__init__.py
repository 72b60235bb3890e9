"""A challenge's public board, and the pages on which a runner enters it."""
