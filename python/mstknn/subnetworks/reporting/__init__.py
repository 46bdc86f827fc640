"""The page, figures and GraphML of subnetwork markers."""
