"""`learn`: from images to a basis."""
