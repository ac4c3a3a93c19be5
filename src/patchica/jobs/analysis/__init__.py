"""`analyze`: a basis, its Gabor fits, and how its components depend on each other."""
