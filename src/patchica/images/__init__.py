"""From files to arrays to patches."""
