"""The routes of models and of runners' own keys."""
