"""Who chose what a study is tested on, and whether its samples were among them.

A record of choosers has their ids and, so that a sample is known again under another id, their
fingerprints: one bit for each of some variable genes, set where the sample is above the median.
"""

import base64
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mstknn.genes.matching import Feature
from mstknn.io.text.cells import folded
from mstknn.io.text.lists import CHOSEN_WITH
from mstknn.study.profiles import PREFIX

FINGERPRINTS = "fingerprints"
RECORDS = (CHOSEN_WITH, FINGERPRINTS)
FINGERPRINT_GENES = 512
MOST_FINGERPRINTS = 2_000  # More samples than this are cells, which no second study holds again.
_FEWEST_GENES = 64  # To compare across platforms. With 38, unrelated tumours matched.

Choosers = Mapping[str, Sequence[str]]  # Texts under each of RECORDS.


@dataclass(frozen=True)
class Origin:
    """Where a study's samples came from, and which others had a part in it. Fit for JSON."""

    samples: str | None = None  # The name of the sample table, if one was given.
    chosen_with: list[str] | None = None  # The samples that chose what is tested, if known.
    profiles: dict[str, list[str]] = field(default_factory=dict)  # By Jensen-Shannon marker.
    fingerprints: list[str] = field(default_factory=list)  # One text for each choosing cohort.
    renamed: dict[str, str] = field(default_factory=dict)  # Ids here of those cohorts' samples.
    chosen: str | None = None  # What was chosen, as in "pairs". Older stores leave this out.
    independent: bool = False  # The user's word that these samples had no part in it.
    derived: list[str] = field(default_factory=list)  # Outcomes computed from the values.
    depths: dict[str, float] = field(default_factory=dict)  # By id, for counts of uneven depth.

    def why_derived(self, outcome: str) -> str | None:
        name = folded(outcome)
        names = {name, name.partition("=")[0]}
        if name.startswith(PREFIX) or not names.isdisjoint(map(folded, self.derived)):
            return f"{outcome} counts as computed from the expression values themselves"
        return None


def fingerprint(genes: Sequence[Feature], values: np.ndarray, sample_ids: Sequence[str]) -> str:
    """A cohort as one text. `values` is genes by samples."""
    bits = np.packbits(_above_median(values).T, axis=1)
    record = {
        "genes": [[gene.id, *gene.symbols[:1]] for gene in genes],
        "samples": list(sample_ids),
        "bits": base64.b64encode(bits.tobytes()).decode(),
    }
    return json.dumps(record, separators=(",", ":"))


def recurring(
    text: str, sample_ids: Sequence[str], values_of: Callable[[list[Feature]], np.ndarray]
) -> dict[str, str]:
    """The samples that are also in a fingerprinted cohort, with their ids there.

    `values_of` gives genes by samples, with NaN for a gene that was not measured. Two samples are
    one if they agree far better with each other than either does with any third.
    """
    try:
        record = json.loads(text)
        genes = [Feature(str(id_), list(map(str, symbols))) for id_, *symbols in record["genes"]]
        other_ids = list(map(str, record["samples"]))
        packed = np.frombuffer(base64.b64decode(record["bits"]), np.uint8)
        theirs = np.unpackbits(packed.reshape(len(other_ids), -1), axis=1, count=len(genes))
    except (ValueError, TypeError, KeyError):
        return {}  # A record that was edited by hand still has its ids.
    values = values_of(genes)
    shared = np.isfinite(values).all(axis=1)
    fewest = _FEWEST_GENES // 2 if shared.all() else _FEWEST_GENES
    if shared.sum() < fewest or min(len(sample_ids), len(other_ids)) < 2:
        return {}
    distance = 1 - _unit_rows(_above_median(values[shared]).T) @ _unit_rows(theirs[:, shared]).T
    next_there = np.partition(distance, 1, axis=1)[:, 1:2]
    next_here = np.partition(distance, 1, axis=0)[1:2]
    beyond_chance = 1 - np.clip(6.5 / np.sqrt(shared.sum()), 0.5, 0.99)
    to_third = np.minimum(next_there, next_here)
    is_same = (distance < 0.6 * to_third) & (distance < beyond_chance)
    # Real cohorts hold a few tumours that are just alike, so one or two must match more clearly.
    are_many = is_same.sum() >= max(3, 0.03 * min(is_same.shape))
    if not (are_many or (is_same & (distance < 0.4 * to_third)).any()):
        return {}
    return {sample_ids[here]: other_ids[there] for here, there in np.argwhere(is_same)}


def record_of(origin: Origin) -> dict[str, list[str]]:
    """The choosers that an origin knows of."""
    profiled = [id_ for ids in origin.profiles.values() for id_ in ids]
    return {
        CHOSEN_WITH: [*(origin.chosen_with or ()), *profiled],
        FINGERPRINTS: origin.fingerprints,
    }


def _above_median(values: np.ndarray) -> np.ndarray:
    return values > np.median(values, axis=1, keepdims=True)


def _unit_rows(bits: np.ndarray) -> np.ndarray:
    centred = bits - bits.mean(axis=1, keepdims=True)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-9)
