"""Feature-set signatures: the fewest rows that tell every case from every control most often."""
