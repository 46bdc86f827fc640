"""The columns of a design: gaps in them, repeated subjects, and those of an AnnData."""

import numpy as np
import pandas as pd
import pytest

import mstknn
from mstknn.markers import MarkerAnalysis

QUICK = {"markers": "group", "permutations": 99, "progress": False}


def batched(seed=0):
    """Batches that shift every row and hold unequal shares of cases. Only g0 follows the class."""
    rng = np.random.default_rng(seed)
    batch, ids = np.arange(60) // 20, [f"s{n}" for n in range(60)]
    is_case = np.arange(60) % 20 < np.array([4, 10, 16])[batch]
    logs = rng.normal(8, 0.5, (25, 60)) + rng.normal(0, 2, (25, 3))[:, batch]
    logs[0] += 1.5 * is_case
    columns = {"group": np.where(is_case, "case", "control"), "batch": batch + 1.0}
    samples = pd.DataFrame(columns | {"patient": np.arange(60) // 2 + 1.0}, ids)
    return pd.DataFrame(2**logs, [f"g{n}" for n in range(25)], ids), samples


@pytest.mark.parametrize("kind", [float, "Int64", "category", "", "?", "unknown", "file"])
@pytest.mark.parametrize(
    ("role", "column"), [("subject", "patient"), ("cohort", "batch"), ("block", "batch")]
)
def test_a_sample_with_a_gap_in_the_design_is_left_out(role, column, kind, tmp_path):
    expression, samples = batched()
    lacking = ["s3", "s30", "s31"]
    complete = samples.drop(lacking)
    samples.loc[lacking, column] = np.nan
    if kind in ("", "?", "unknown", "file"):
        samples[column] = samples[column].map("n{:.0f}".format).replace("nnan", kind)
    else:
        samples[column] = samples[column].astype(kind)
    if kind == "file":
        samples.replace("file", "NA").to_csv(samples := tmp_path / "samples.csv")
    options = QUICK | {"subject": "sample", role: column, "ops": "none", "folds": 0}
    hits = mstknn.screen(expression, samples, **options)
    assert MarkerAnalysis.of_screen(hits).left_out == {f"no {column}": lacking}
    expected = mstknn.screen(expression[complete.index], complete, **options)
    pd.testing.assert_frame_equal(hits[["name", "rho"]], expected[["name", "rho"]])


@pytest.mark.parametrize("role", ["adjust", "cohort"])
@pytest.mark.parametrize("labels", [[1, 2, 3], ["0", "1", "2"], ["b10", "b2", "b3"]])
def test_batches_in_an_anndata(role, labels):
    anndata = pytest.importorskip("anndata")
    from scipy.sparse import csr_matrix

    expression, samples = batched()
    codes = samples["batch"].astype(int) - 1
    obs = samples[["group"]].astype("category")
    obs["batch"] = pd.Categorical.from_codes(codes, labels).add_categories("unused")
    X = csr_matrix(expression.T.to_numpy(np.float32))
    adata = anndata.AnnData(X, obs, pd.DataFrame(index=expression.index))
    hits = mstknn.screen(adata, ops="none", **QUICK, **{role: "batch"})
    assert hits["name"][hits["significant"]].tolist() == ["g0"]
    assert hits["log2_fold_change"][0] == pytest.approx(1.5, abs=0.3)
    assert hits["log2_fold_change"][1:].abs().max() < 0.5
    assert (hits["auc"][1:] - 0.5).abs().max() < 0.3
    assert mstknn.screen(adata, ops="none", **QUICK)["significant"].sum() > 5


def test_named_subjects_are_refused_unless_the_design_is_paired():
    expression, samples = batched()
    samples["patient"] = np.arange(60) // 4
    rng = np.random.default_rng(0)
    samples["score"] = rng.normal(size=15).repeat(4) + rng.normal(size=60)
    samples["visit"] = np.arange(60) % 4
    options = {"permutations": 0, "progress": False, "ops": "none"}
    with pytest.raises(mstknn.InputError, match='`subject="patient"`'):
        mstknn.screen(expression, samples, markers="score", **options)
    assert len(mstknn.screen(expression, samples, markers="visit", **options))
