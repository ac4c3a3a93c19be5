"""What every layer needs: settings, errors, progress, threads and least squares."""
