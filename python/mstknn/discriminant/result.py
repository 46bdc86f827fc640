"""What a search for discriminant pathways finds."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import listing
from mstknn.discriminant.comparing import Comparison
from mstknn.enrichment.run import Enrichment

if TYPE_CHECKING:
    from mstknn.signatures.result import Signature


@dataclass(frozen=True)
class Pathway:
    """A term's measured features, which are the nodes of its networks."""

    term: str
    source: str
    features: list[str]
    names: list[str]
    in_signature: np.ndarray
    values: np.ndarray  # Samples by features, standardised within each class.


@dataclass(frozen=True, repr=False)
class Discriminant:
    """docs/discriminant.md describes the tables."""

    pathways: pd.DataFrame  # Largest distance first.
    degrees: pd.DataFrame  # Of the signature's features in each pathway, largest |delta_d| first.
    curves: pd.DataFrame  # Each pathway's distance and densities at each threshold.
    threshold: float  # NaN if there is no pathway.
    null: np.ndarray  # (permutations, pathways): the distances with shuffled labels.
    relabellings: int  # How many of those shuffles differ.
    members: list[Pathway]  # In the order of `pathways`.
    left_out: pd.DataFrame  # term, source and nodes of those too small or too large.
    signature: "Signature | None"  # None if the features were given as a list.
    enrichment: Enrichment
    comparison: Comparison
    is_case: np.ndarray
    classes: tuple[str, str]  # The control's name and the case's.
    settings: dict[str, Any]

    def networks(self, term: str | int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The controls' and the cases' weights, 0 where there is no edge, by term or by row."""
        found = [own for row, own in enumerate(self.members) if term in (row, own.term)]
        if not found:
            raise InputError(f"{term!r} is no pathway. Choose from: {listing(self.pathways.term)}.")
        names = pd.Index(found[0].names)
        control, case = (
            pd.DataFrame(weights * (weights > self.threshold), names, names)
            for weights in self.comparison.networks(found[0].values, self.is_case)
        )
        return control, case

    def __repr__(self) -> str:
        return f"<Discriminant: {len(self.pathways):,} pathways, threshold {self.threshold:g}>"
