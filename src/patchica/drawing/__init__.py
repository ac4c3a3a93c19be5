"""What any figure needs: axes to draw in, colours, and mosaics of patches."""
