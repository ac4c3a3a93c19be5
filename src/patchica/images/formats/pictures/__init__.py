"""PNG, JPEG and the other formats of everyday pictures."""
