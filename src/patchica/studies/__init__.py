"""Whole jobs, from images to results."""
