"""What every /v1 route shares: who may call it, how its body is read, and how it is described."""
