"""Learning a model in floating point, and freezing it to integers."""
