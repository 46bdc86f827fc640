from . import compare as compare
from . import datasets as datasets
from . import discriminant as discriminant
from . import enrichment as enrichment
from . import io as io
from . import markers as markers
from . import signatures as signatures
from . import subnetworks as subnetworks
from . import subpathways as subpathways
from ._support.errors import InputError as InputError
from .engine.annotating import add_modules as add_modules
from .engine.estimator import MSTkNN as MSTkNN
from .engine.exporting import export as export
from .engine.graph.job import knn_graph as knn_graph
from .engine.pipeline import cluster as cluster
from .engine.run import Run as Run
from .engine.run import open as open
from .engine.transformer import NeighborsTransformer as NeighborsTransformer
from .io import Study as Study
from .io import read_study as read_study
from .markers.screening.screen import screen as screen

__version__: str
