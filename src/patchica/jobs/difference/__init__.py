"""`diff`: how two collections of images differ."""
