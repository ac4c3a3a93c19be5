"""`denoise`, for arrays, files and folders."""
