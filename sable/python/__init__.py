"""`sable.evaluate`. It runs in other people's programs, so it imports neither Django nor Sable's apps."""
