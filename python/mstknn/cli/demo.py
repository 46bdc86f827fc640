"""Until the table of verbs names its new home."""

from mstknn.cli.start import demo as demo
