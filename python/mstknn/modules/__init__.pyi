from .preservation import Preservation as Preservation
from .run import StudyModules as StudyModules
from .run import modules as modules
