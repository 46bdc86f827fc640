"""The HTML page, tables and figure style that every report uses."""
