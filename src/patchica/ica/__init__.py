"""Whitening, patch normalisation and independent component analysis."""
