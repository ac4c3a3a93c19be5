"""The Gabor function and its fit to filters."""
