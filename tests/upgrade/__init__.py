"""Upgrades from each release, tried against the released code itself, which git still has."""
