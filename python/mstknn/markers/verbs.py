"""The names of other packages that `mstknn.markers` shows to users."""

from mstknn.modules.analysis import ModuleAnalysis as ModuleAnalysis
from mstknn.selection.select import Selection as Selection
from mstknn.selection.select import select as select
from mstknn.validation.result import Validation as Validation
from mstknn.validation.run import validate as validate
