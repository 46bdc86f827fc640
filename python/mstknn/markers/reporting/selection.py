"""What the command line prints about a feature-set signature."""

import numpy as np

from mstknn._support.notes import counted
from mstknn._support.text import printable
from mstknn.engine.summary import SHOWN_ROWS, format_table
from mstknn.markers.selection import Selection
from mstknn.stats.statistics import LEVEL


def describe_selection(selection: Selection) -> str:
    """The signature's size and margins, the solver's gap, and the best few rows."""
    chance, passed = selection.passed_by_chance, len(selection.passed)
    gaps = "; ".join(
        f"{step['goal']} {step['value']:,}, bound {step['bound']:,}, gap {100 * step['gap']:.2g}%"
        for step in selection.steps.to_dict("records")
        if step["gap"]
    )
    lines = {
        "Input": selection.study,
        "Filter": f"{counted(passed, 'feature')} passed; in {len(chance)} shuffles of the classes "
        f"a median of {np.median(chance):,.0f} did, and at most {chance.max():,} "
        f"(p = {selection.p:.2g})",
        "Caution": "shuffled classes often do as well, so this signature may be chance"
        * (selection.p > LEVEL),
        "Signature": f"k = {selection.k:,} features, alpha = {selection.alpha:,}, "
        f"beta = {selection.beta:,}",
        "Solver": f"stopped short of proof, with a valid set: {gaps}" if gaps else "optimal, gap 0",
    }
    best = selection.features.head(SHOWN_ROWS)
    best = best.assign(gain=best["gain"].map("{:.3f}".format), cut=best["cut"].map("{:.5g}".format))
    text = "\n".join(f"{name:<10} {printable(line)}" for name, line in lines.items() if line)
    return f"{text}\n\nThe most informative, in bits\n{format_table(best.drop(columns='id'))}"
