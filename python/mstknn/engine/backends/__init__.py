"""Back ends do the search's arithmetic. Threads, GPUs and Dask only schedule them."""

from mstknn.engine.backends.choice import choose_backends
from mstknn.engine.backends.protocol import Backend

__all__ = ["Backend", "choose_backends"]
