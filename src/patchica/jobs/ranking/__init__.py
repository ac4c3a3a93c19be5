"""`rank`: principal independent components, and what coding with them costs."""
