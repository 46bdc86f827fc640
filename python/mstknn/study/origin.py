"""Who chose what a study is tested on, and whether its samples were among them.

A record of choosers has their ids and, so that a sample is known again under another id, their
fingerprints: one bit for each of some variable genes, set where the sample is above the median.
"""

import base64
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mstknn._support.messages import listing, mention
from mstknn.genes.lists import FINGERPRINTS as FINGERPRINTS
from mstknn.genes.matching import Feature
from mstknn.io.text.cells import folded
from mstknn.io.text.lists import CHOSEN_WITH

PREFIX = "jsd_"  # A marker so named is known to be computed from the expression values.
RECORDS = (CHOSEN_WITH, FINGERPRINTS)
FINGERPRINT_GENES = 512
MOST_FINGERPRINTS = 2_000  # More samples than this are cells, which no second study holds again.
_SMALLEST_PANEL, _SMALL_PANEL = 12, 32  # Genes, of which a second study has all.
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
    relatives: list[str] = field(default_factory=list)  # Unused samples of the same subjects.
    depths: dict[str, float] = field(default_factory=dict)  # Of sequencing, by id, if they differ.

    def why_derived(self, outcome: str) -> str | None:
        name = folded(outcome)
        names = {name, name.partition("=")[0]}
        if name.startswith(PREFIX) or not names.isdisjoint(map(folded, self.derived)):
            return f"{outcome} counts as computed from the expression values themselves"
        return None

    def why_chosen(self, chosen: str, sample_ids: Sequence[str]) -> str | None:
        """Why those samples may have had a part in choosing the `chosen`, if so."""
        if self.independent:
            return None
        if self.chosen_with is None:
            return (
                f"the listed {chosen} may have been chosen with these samples; give "
                "`independent=True` if they were not"
            )
        choosers = {id_.casefold() for id_ in self.chosen_with}
        if shared := [id_ for id_ in sample_ids if id_.casefold() in choosers]:
            return (
                f"{len(shared)} of these samples also chose the {chosen}, or are from individuals "
                "who did; leave them out by `where`, or give `independent=True` if only their ids "
                "are the same"
            )
        if renamed := [id_ for id_ in sample_ids if id_ in self.renamed]:
            return (
                f"{len(renamed)} of these samples also chose the {chosen}, under other ids "
                f"({listing((f'{id_} as {self.renamed[id_]}' for id_ in renamed), 3)}); leave "
                f"them out by {mention('where', 'sample!=' + ','.join(renamed))}, or give "
                "`independent=True` if they are only alike"
            )
        return None


def fingerprint(genes: Sequence[Feature], X: np.ndarray, sample_ids: Sequence[str]) -> str:
    """A cohort as one text. X is samples by genes."""
    medians = [float(f"{median:.6g}") for median in np.median(X, axis=0)]
    record = {
        "genes": [[gene.id, *gene.symbols[:1]] for gene in genes],
        "samples": list(sample_ids),
        "medians": medians,
        "bits": base64.b64encode(np.packbits(np.greater(X, medians), axis=1).tobytes()).decode(),
    }
    return json.dumps(record, separators=(",", ":"))


def recurring(
    text: str, sample_ids: Sequence[str], values_of: Callable[[list[Feature]], np.ndarray]
) -> dict[str, str]:
    """The samples that are also in a fingerprinted cohort, with their ids there.

    `values_of` gives samples by genes, with NaN for a gene that was not measured.
    """
    try:
        record = json.loads(text)
        genes = [Feature(str(id_), list(map(str, symbols))) for id_, *symbols in record["genes"]]
        other_ids = list(map(str, record["samples"]))
        their_medians = np.array(record["medians"], float).reshape(len(genes))
        packed = np.frombuffer(base64.b64decode(record["bits"]), np.uint8)
        theirs = np.unpackbits(packed.reshape(len(other_ids), -1), axis=1, count=len(genes))
    except (ValueError, TypeError, KeyError):
        return {}  # A record that was edited by hand still has its ids.
    X = values_of(genes)
    shared = np.isfinite(X).all(axis=0)
    fewest = _SMALLEST_PANEL if shared.all() else _FEWEST_GENES
    if shared.sum() < fewest or min(len(sample_ids), len(other_ids)) < 2:
        return {}
    # The medians here suit another platform. Those there suit the same one, however few samples.
    return {
        sample_ids[here]: other_ids[there]
        for medians in (np.median(X, axis=0), their_medians)
        for here, there in _same_samples(np.greater(X, medians)[:, shared], theirs[:, shared])
    }


def _same_samples(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The pairs of fingerprints that agree far better than either does with any third."""
    distance = 1 - _unit_rows(ours) @ _unit_rows(theirs).T
    next_there = np.partition(distance, 1, axis=1)[:, 1:2]
    next_here = np.partition(distance, 1, axis=0)[1:2]
    beyond_chance = 1 - np.clip(6.5 / np.sqrt(ours.shape[1]), 0.5, 0.99)
    to_third = np.minimum(next_there, next_here)
    is_same = (distance < 0.6 * to_third) & (distance < beyond_chance)
    # Real cohorts hold a few tumours that are just alike, so one or two must match more clearly.
    are_many = is_same.sum() >= max(3, 0.03 * min(is_same.shape))
    is_proven = are_many or (is_same & (distance < 0.4 * to_third)).any()
    if ours.shape[1] < _SMALL_PANEL:  # On so few genes, some samples are equal by chance.
        is_proven = 2 * is_same.sum() > min(is_same.shape)
    return np.argwhere(is_same & is_proven)


def _unit_rows(bits: np.ndarray) -> np.ndarray:
    centred = bits - bits.mean(axis=1, keepdims=True)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-9)
