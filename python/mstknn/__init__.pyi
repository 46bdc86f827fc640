from . import compare as compare
from . import datasets as datasets
from . import discriminant as discriminant
from . import enrichment as enrichment
from . import io as io
from . import markers as markers
from . import modules as modules
from . import signatures as signatures
from . import subnetworks as subnetworks
from . import subpathways as subpathways
from ._support.messages import InputError as InputError
from .clustering.estimators import MSTkNN as MSTkNN
from .clustering.estimators import NeighborsTransformer as NeighborsTransformer
from .clustering.exporting import export as export
from .clustering.pipeline import cluster as cluster
from .clustering.run import Run as Run
from .clustering.run import open as open
from .engine.graph.job import knn_graph as knn_graph
from .io import Study as Study
from .io import read_study as read_study
from .joining.join import JoinedStudy as JoinedStudy
from .joining.join import join as join
from .modules.run import add_modules as add_modules
from .screening.screen import screen as screen

__version__: str
