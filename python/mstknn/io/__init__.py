"""Reading files: every verb takes its data through here.

Each expression reader returns a `Matrix`, the values as given. `load` matches that to the samples
and stacks lazy `Rows` on it, so one code cleans a DataFrame and a file larger than memory.
Every delimited format goes through `tables`. Only NumPy and pandas are imported up front.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
