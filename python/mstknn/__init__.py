"""Find the genes, and the pairs of genes, that track a disease.

Each package lists its public names in `__init__.pyi`, and imports them on first use, so that
`import mstknn` is instant.
"""

import lazy_loader

__version__ = "0.4.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
