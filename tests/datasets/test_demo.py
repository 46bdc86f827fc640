import pytest
from scipy.stats import spearmanr

import mstknn
from mstknn.datasets import MARKER, demo


@pytest.mark.parametrize("seed", range(20))
def test_the_planted_ratios_lead_while_their_parts_do_not_track(seed):
    study = demo(seed)
    options = {"markers": MARKER, "ops": "ratio", "progress": False}
    with mstknn.cluster(study.expression, study.samples, **options) as run:
        assert set(run.top(MARKER, 5).name) == {f"{a}/{b}" for a, b in study.pairs}
    for gene in sum(study.pairs, ()):
        assert abs(spearmanr(study.expression.loc[gene], study.samples[MARKER]).statistic) < 0.35
