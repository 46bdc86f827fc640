from .integration import Integration as Integration
from .integration import integrate as integrate
from .reporting import report as report
from .run import Enrichment as Enrichment
from .run import Rule as Rule
from .run import Terms as Terms
from .run import enrich as enrich
from .run import load_sources as load_sources
