"""The studies of modules."""

from null_studies.shared import Study

STUDIES: dict[str, tuple[int, Study]] = {}
