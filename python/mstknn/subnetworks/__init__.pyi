from .estimator import SubnetworkMarkers as SubnetworkMarkers
from .generated import planted_study as planted_study
from .result import Subnetworks as Subnetworks
from .result import marker_graph as marker_graph
from .result import report as report
from .run import subnetworks as subnetworks
