"""Principal independent components: image events, orderings, and rate against distortion."""
