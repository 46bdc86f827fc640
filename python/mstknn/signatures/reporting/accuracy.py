"""How both pages tell of errors."""

import numpy as np

from mstknn._analysis.cohort import spoken
from mstknn.pages.page import Table
from mstknn.signatures.result import Accuracy


def errors_text(accuracy: Accuracy) -> str:
    counts = accuracy.confusion.to_numpy()
    wrong, totals = np.array([counts[0, 1], counts[1, 0]]), counts.sum(axis=1)
    parts = [f"{wrong[i]:,} of {totals[i]:,} {spoken(accuracy.classes[i])}" for i in (1, 0)]
    return (
        f"{wrong.sum():,} of {totals.sum():,} samples were called wrongly ({accuracy.error:.0%}): "
        f"{parts[0]} and {parts[1]}. The balanced error is {accuracy.balanced_error:.0%}, where "
        f"guessing gives 50%, and the AUC is {accuracy.auc:.2f}."
    )


def confusion_table(accuracy: Accuracy) -> Table:
    return Table("confusion", accuracy.confusion.reset_index(), "The calls, by true class.")
