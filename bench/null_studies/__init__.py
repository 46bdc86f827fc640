"""Generated studies for null_rates.py. Each file's `STUDIES` gives rows of its table."""
