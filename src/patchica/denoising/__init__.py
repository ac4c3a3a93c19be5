"""Removing noise by shrinking components, each as far as its partners say that it is noise."""
