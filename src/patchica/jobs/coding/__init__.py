"""The codec on files and folders, its training, and its comparison with others."""
