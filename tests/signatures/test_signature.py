"""The nested search, on generated and real studies."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.linear_model import Lasso, LinearRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mstknn import InputError
from mstknn.genes.lists import own_list
from mstknn.io.text.lists import CHOSEN_WITH, list_text
from mstknn.signatures import L1L2, SRDA, report
from mstknn.signatures.ranking import seeds
from mstknn.signatures.training import Training

PLANTED = {f"G{i:03}" for i in range(5)}
QUICK = {"l1l2": {"folds": 3}, "srda": {"folds": 3, "method": "srda", "repeats": 2}}
each_method = pytest.mark.parametrize("options", QUICK.values(), ids=QUICK)


def test_l1l2_keeps_what_enough_folds_select(study, find):
    expression, samples = study()
    found = find(expression, samples, folds=5)
    X, y, fold = expression.T.to_numpy(), samples["group"].to_numpy() == "AD", found.samples["fold"]
    fits = [L1L2().fit(X[fold != k], y[fold != k]) for k in range(1, 6)]
    shares = pd.Series(np.mean([fit.support_ for fit in fits], axis=0), expression.index)
    assert PLANTED <= set(found.features) == set(shares.index[shares >= 0.4])
    assert list(found.table["frequency"]) == sorted(shares[shares >= 0.4], reverse=True)
    for k, fit in enumerate(fits, 1):
        np.testing.assert_allclose(
            found.samples["score"][fold == k], fit.decision_function(X[fold == k])
        )
    assert found.chosen["lambda"] == np.median([fit.lambda_ for fit in fits])
    assert list(found.table)[:2] == ["feature", "name"]
    assert found.measured == list(expression.index)


@pytest.mark.parametrize("scale", [False, True])
def test_the_size_curve_is_that_of_plain_srda_fits(study, find, scale):
    expression, samples = study(shift=0.8, genes=40)
    found = find(expression, samples, **QUICK["srda"], standardise=scale, inner_folds=2)
    X, y = expression.T.to_numpy(), samples["group"].to_numpy() == "AD"
    splits = [
        split for seed in seeds(0, 2) for split in Training.of_labels(X, 1 * y).splits(2, seed)
    ]
    for size, error in found.tuning[["size", "balanced_error"]].itertuples(index=False):
        wrong = np.zeros(len(y))
        for a, b in splits:
            wrong[b] += (SRDA(size=size, scale=scale).fit(X[a], y[a]).predict(X[b]) != y[b]) / 2
        assert error == pytest.approx((wrong[y].mean() + wrong[~y].mean()) / 2)


def test_srda_gives_the_size_asked_for_and_chooses_penalty(study, find, caplog):
    found = find(*study(), **QUICK["srda"], size=7, penalty=[1e-6, 100])
    assert len(found.features) == 7
    assert set(found.features) > PLANTED
    at_size = found.tuning.query("size == 7").set_index("penalty")["balanced_error"]
    assert found.chosen == {"penalty": at_size.idxmin(), "size": 7}
    assert len(find(*study(genes=6), **QUICK["srda"], size=500).features) == 6
    assert "keeps all 6" in caplog.text


@pytest.mark.parametrize(
    "estimator",
    [
        SelectKBest(),
        RFE(LinearRegression(), n_features_to_select=1, step=5),
        ExtraTreesClassifier(4, max_features=1.0, bootstrap=True),
        make_pipeline(StandardScaler(), SelectKBest(k=8), LinearRegression()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_any_ranking_can_stand_in(study, find, estimator):
    expression, samples = study(genes=12, shift=3)
    expression.index = expression.index[::-1]  # So that the order of ids is of no help.
    found = find(expression, samples, method=estimator, size=2, folds=2, inner_folds=2, repeats=1)
    assert set(found.features) <= set(expression.index[:5])
    assert found.balanced_error < 0.15


@each_method
def test_a_sample_has_no_say_in_the_model_that_scores_it(study, find, options):
    expression, samples = study(shift=0.7)
    options = options | {"standardise": "method" not in options, "scale": "log2"}
    before = find(expression, samples, **options).samples
    first, *others = before["sample"][before["fold"] == 1]
    expression[others] = np.random.default_rng(1).normal(0, 30, (len(expression), len(others)))
    after = find(expression, samples, **options).samples.set_index("sample")
    assert after["score"][first] == pytest.approx(before.set_index("sample")["score"][first])


@each_method
def test_shuffled_labels_give_the_error_of_chance(study, find, options):
    options = options | {"folds": 2, "inner_folds": 2, "size": 5 if "method" in options else None}
    found = find(*study(genes=300), **options, permutations=50)
    assert found.null_errors.mean() == pytest.approx(0.5, abs=0.05)
    assert found.p == (1 + sum(found.null_errors <= found.balanced_error + 1e-9)) / 51 < 0.05


def test_subjects_stay_together_in_every_fold(study, find, monkeypatch):
    expression, samples = study(genes=200, shift=0, controls=12, cases=12)
    people = samples.assign(person=range(24))
    copies = pd.concat([expression.add_suffix(f"-{i}") for i in range(3)], axis=1)
    sheet = pd.concat([people.add_suffix(f"-{i}", axis=0) for i in range(3)])
    with pytest.raises(InputError, match=r"subject=.person"):
        find(copies, sheet)
    assert (
        find(copies, sheet, folds=3, subject="sample").balanced_error < 0.2
    )  # Each copy gives the others away.

    drawn, splits = [], Training.splits

    def spy(self, folds, seed, samples=None):
        result = splits(self, folds, seed, samples)
        drawn.extend(set(self.design.subjects[a]) & set(self.design.subjects[b]) for a, b in result)
        return result

    monkeypatch.setattr(Training, "splits", spy)
    for options in QUICK.values():
        assert find(copies, sheet, subject="person", **options).balanced_error > 0.3
    assert len(drawn) > 30
    assert not any(drawn)


def test_doubts_and_the_annotation_are_handed_on(study, find, tmp_path, monkeypatch):
    monkeypatch.setattr("mstknn.pages.figures.svg_text", lambda figure: "")  # Saves time.
    expression, samples = study(shift=0)
    genes = pd.DataFrame({"probe": expression.index, "symbol": "X" + expression.index})
    noise = find(expression, samples, folds=3, annotation=genes)
    for listed in noise.gene_list(), own_list(noise.write(tmp_path).parent):
        assert "not clearly better than chance" in listed.cautions[0]
        assert listed.annotation.translate(["G001"]) == {"G001": ("XG001",)}
        assert list(listed.measured) == list(expression.index)
    assert not find(*study(), folds=3).gene_list().cautions


def test_the_verb_does_without_scikit_learn_and_scipy(study, tmp_path):
    for name, table in zip("es", study(), strict=True):
        table.to_csv(tmp_path / f"{name}.tsv", sep="\t")
    code = (
        "import sys, mstknn\n"
        "for method in 'l1l2', 'srda', 'pairs':\n"
        "    mstknn.signatures.signature('e.tsv', 's.tsv', label='group', case='AD', folds=3,"
        " method=method, repeats=1 if method == 'srda' else None).summary()\n"
        "assert not {'sklearn', 'scipy.stats', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@each_method
def test_threads_and_the_order_of_rows_change_nothing(study, find, options):
    expression, samples = study()
    expression.loc["copy"] = expression.loc["G000"]
    one, two = (
        find(expression, samples, **options),
        find(expression[::-1], samples, **options, threads=2),
    )
    pd.testing.assert_frame_equal(one.table, two.table)
    pd.testing.assert_frame_equal(one.samples, two.samples)


def test_features_chosen_by_the_same_samples_get_no_error(study, find, tmp_path):
    (expression, samples), listed = study(), tmp_path / "features.txt"
    listed.write_text(list_text(sorted(PLANTED), {CHOSEN_WITH: list(samples.index)}))
    again = find(expression, samples, folds=3, features=listed, permutations=5)
    assert np.isnan([again.error, again.p]).all()
    assert "score" not in again.samples
    assert "Not tested: 32 of these samples" in report(again).summary()
    elsewhere = find(*study(1), folds=3, features=listed)
    assert elsewhere.error < 0.2
    assert len(elsewhere.model.samples) == 64
    assert find(expression, samples, folds=3, features=sorted(PLANTED)).accuracy is None
    assert find(expression, samples, folds=3, features=sorted(PLANTED), independent=True).accuracy


@each_method
def test_the_least_study_and_rows_with_no_log(study, find, options):
    expression, samples = study(genes=20, controls=3, cases=3)
    expression = 2**expression
    expression.iloc[7, 0] = 0
    found = find(expression, samples, **options, transform="log2")
    assert len(found.measured) == 19
    assert np.isfinite(found.samples["score"]).all()
    assert find(expression[:1], samples, **options).features == ["G000"]


@pytest.mark.parametrize(
    ("sizes", "options", "message"),
    [
        ((0, 9), {}, "two classes are needed"),
        ((2, 9), {}, "need 3 samples in each class, but one class has 2"),
        ((3, 9), {"folds": 2}, "Use 3"),
        ((4, 9), {"folds": 5}, "5 folds need .* has 4. Lower `folds`"),
        ((6, 6), {"subject": "group"}, "need 3 subjects"),
        ((6, 6), {"method": "lasso"}, "Choose from: l1l2, srda"),
        ((6, 6), {"method": "pairs", "standardise": True}, "`standardise` does not apply"),
        ((6, 6), {"method": "pairs", "folds": 2}, "from 3 to 20"),
        ((6, 6), {"method": "pairs", "size": 5}, "needs 10 rows"),
        ((6, 6), {"method": Lasso}, "an instance"),
        ((6, 6), {"method": KNeighborsClassifier(1)}, "does not rank"),
        ((6, 6), {"method": make_pipeline(PCA(), Lasso())}, "as they are given"),
        ((6, 6), {"size": 5}, "`size` does not apply.*srda"),
        ((6, 6), {"method": "srda", "frequency": 0.5}, "`frequency` does not apply"),
        ((6, 6), {"method": "srda", "size": 0}, "`size` must be"),
        ((6, 6), {"frequency": 40}, "at most 1"),
        ((6, 6), {"permutations": 10**9}, "`permutations` .* to 100,000"),
        ((6, 6), {"method": "srda", "repeats": 10**9}, "`repeats` .* to 1,000"),
        ((6, 6), {"inner_folds": 1}, "`inner_folds`"),
    ],
)
def test_mistakes_are_explained(study, find, sizes, options, message):
    with pytest.raises(InputError, match=message):
        find(*study(0, 8, *sizes), **options)


def test_plasma_proteins(data, find):
    files = [data / f"twoclass/ray2007_train_{part}.tsv" for part in ("expr", "samples")]
    found = find(*files, label="class")
    assert (len(found.features), round(83 * found.error)) == (22, 17)
    assert {"IL.1a_1", "IL.3_1", "EGF_1", "TNF.a_1", "GCSF_1"} < set(found.features)


def test_alzheimer_hippocampus(data, find):
    files = data / "alzheimer/GSE1297.tsv.gz", data / "alzheimer/GSE1297.samples.tsv"
    found = find(*files, label="diagnosis", transform="log2")
    assert (len(found.features), round(31 * found.error), found.settings.folds) == (5, 9, 9)
    assert found.features[0] == "221728_x_at"  # XIST
