"""Image files as they store their samples, with what those mean: a module for each format."""
