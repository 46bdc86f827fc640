"""The names of `mstknn.study` that `mstknn.io` shows to users."""

from mstknn.study.loading import load as load
from mstknn.study.loading import read_study as read_study
from mstknn.study.study import Study as Study

Dataset = Study
