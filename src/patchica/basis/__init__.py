"""A basis: its record, its file, and its use on whole images."""
