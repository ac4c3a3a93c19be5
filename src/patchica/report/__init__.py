"""What all reports share: the page and its style, common figures, and saving."""
