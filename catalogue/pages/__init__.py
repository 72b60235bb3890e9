"""The portal's page of a runner's own keys."""
