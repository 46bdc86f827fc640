"""The exact nearest-neighbour graph of the nodes."""
