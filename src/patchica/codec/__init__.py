"""The codec: learned orthogonal bases, coded through their dependencies. See docs/pica.md."""
