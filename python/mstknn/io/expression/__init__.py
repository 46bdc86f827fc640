"""Expression matrices and their samples."""
