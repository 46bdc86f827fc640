"""Back ends do the search's arithmetic. Threads, GPUs and Dask only schedule them."""

from mstknn.engine.graph.backends.choice import choose_backends, choose_screener
from mstknn.engine.graph.backends.protocol import Backend, Screener

__all__ = ["Backend", "Screener", "choose_backends", "choose_screener"]
