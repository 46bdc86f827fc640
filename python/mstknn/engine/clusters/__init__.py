"""From the graph to groups of nodes."""
