"""Generated studies, so that examples need no files."""
