from .generated import example_study as example_study
from .networks import aracne as aracne
from .networks import hamming as hamming
from .networks import ipsen_mikhailov as ipsen_mikhailov
from .networks import wgcn as wgcn
from .result import Discriminant as Discriminant
from .run import discriminant as discriminant
from .run import report as report
