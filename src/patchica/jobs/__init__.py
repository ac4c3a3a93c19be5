"""Whole jobs, from images to results. Each has a folder, with its settings, run and result."""
