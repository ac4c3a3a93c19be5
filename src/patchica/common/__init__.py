"""What every layer needs: options, errors, progress, outputs, threads and least squares."""
