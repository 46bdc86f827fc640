from .integration import Integration as Integration
from .integration import integrate as integrate
from .result import Enrichment as Enrichment
from .result import report as report
from .run import Terms as Terms
from .run import enrich as enrich
from .run import load_sources as load_sources
