from .estimator import SubnetworkMarkers as SubnetworkMarkers
from .generated import planted_study as planted_study
from .reporting.graphs import marker_graph as marker_graph
from .reporting.page import report as report
from .result import Subnetworks as Subnetworks
from .run import subnetworks as subnetworks
