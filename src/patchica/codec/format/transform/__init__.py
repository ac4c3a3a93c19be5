"""Lossy pictures: learned orthogonal bases, coded through their dependencies."""
