"""The two promises, tried against the released code itself, which git still has."""
