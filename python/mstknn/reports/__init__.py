"""Results as people and other programs read them: text, tables and graphs."""
