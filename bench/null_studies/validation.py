"""The studies of validate and select."""

from typing import Any

import mstknn
from null_studies.shared import TWO, Rng, Study, demo


def validate(rng: Rng, planted: bool) -> bool:
    names = [f"G{row:03}/G{row + 20:03}" for row in range(1, 21)]
    options = {"marker": "severity", "permutations": 999, "progress": False}
    found = mstknn.markers.validate(names, *demo(rng, planted), **options)  # type: ignore[arg-type]
    return bool(found.table["confirmed"].any())


def select(rng: Rng, planted: bool) -> bool:
    options: dict[str, Any] = {**TWO, "progress": False}
    try:
        return mstknn.markers.select(*demo(rng, planted), **options).p <= 0.05
    except mstknn.InputError as error:
        if "pass the filter" not in str(error):
            raise
        return False


STUDIES: dict[str, tuple[int, Study]] = {
    "validate": (1000, validate),
    "select": (1000, select),
}
