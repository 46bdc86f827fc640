"""The discriminant pipeline, on studies whose answer is known."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from figure_text import unreadable
from mstknn import InputError, signatures
from mstknn.discriminant import discriminant, example_study, hamming, ipsen_mikhailov, report
from mstknn.discriminant.comparing import GRID
from mstknn.genes.lists import own_list
from mstknn.study.design import Design

STUDY, SETS = example_study(20, 24)
LISTED = [gene for term in ("P01", "P02", "P03") for gene in SETS[term][:6]]


def run(study=STUDY, **options):
    usual = {"gene_sets": SETS, "signature": LISTED, "permutations": 9, "progress": False}
    usual["scale"] = "log2"
    return discriminant(study, **{"label": "class", "case": "case"} | usual | options)


def plainly(values, is_case):
    """The chosen threshold, and each pathway's distance there."""
    pairs = [
        [np.abs(np.corrcoef(v[own].T)) - np.eye(20) for own in (~is_case, is_case)] for v in values
    ]
    curves = np.array([[ipsen_mikhailov(a > t, b > t) for t in GRID] for a, b in pairs])
    best = curves.mean(axis=0).argmax()
    return GRID[best], curves[:, best]


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(
        signatures, "find_signature", partial(signatures.find_signature, folds=3, repeats=2)
    )


@pytest.fixture(scope="module")
def found():
    return run()


def test_distances_and_their_null_agree_with_plain_loops(found):
    is_case = found.is_case
    values = [
        STUDY.expression.loc[SETS[term]].to_numpy(copy=True).T for term in found.pathways["term"]
    ]
    threshold, distances = plainly(values, is_case)
    assert found.threshold == threshold
    assert list(found.pathways["distance"]) == pytest.approx(sorted(distances, reverse=True))
    for own in values:
        for rows in is_case, ~is_case:
            own[rows] = (own[rows] - own[rows].mean(axis=0)) / own[rows].std(axis=0)
        lesser = own @ np.linalg.eigh(own.T @ own)[1][:, :-1]
        most = np.exp(2.5 * np.sqrt(2 / 20 + 2 / 24))
        ratio = np.mean(lesser[~is_case] ** 2) / np.mean(lesser[is_case] ** 2)
        own[is_case] *= np.sqrt(np.clip(ratio, 1 / most, most))
    shuffles = is_case[Design().shuffles([is_case], 9, 0)[0].indices]
    null = np.array([plainly(values, labels)[1] for labels in shuffles])
    np.testing.assert_allclose(found.null, null, atol=1e-9)
    assert list(found.pathways["p"]) == list((1 + (null >= distances).sum(axis=0)) / 10)


def test_dropping_hopeless_thresholds_changes_nothing():
    def best(thresholds, distances, densities):
        return thresholds[distances.mean(axis=0).argmax()]

    sets = {f"T{size}": STUDY.expression.index[300 : 300 + size] for size in range(15, 45, 2)}
    options = {"study": example_study(5, 30)[0], "gene_sets": sets, "terms": list(sets)}
    np.testing.assert_allclose(run(**options).null, run(**options, threshold=best).null, atol=1e-9)


def test_degrees_and_densities_are_those_of_the_networks(found):
    control, case = found.networks("P01")
    rows = found.degrees.query("term == 'P01'").set_index("feature")
    assert sorted(rows.index) == SETS["P01"][:6]
    assert list(rows["delta_d"]) == pytest.approx(list((control - case).sum()[rows.index]))
    assert rows["delta_d"].sum() > 0
    assert found.degrees["delta_d"].abs().is_monotonic_decreasing
    row = found.pathways.set_index("term").loc["P01"]
    assert row["density_control"] == (control.to_numpy() > 0).sum() / 380
    assert row["hamming"] == ((control > 0) != (case > 0)).to_numpy().sum() / 380


def test_results_do_not_depend_on_threads_or_on_each_classs_level_and_spread(found):
    is_case = found.is_case
    moved = STUDY.expression * (1 + 2 * is_case) + 5 * is_case
    other = run(moved, samples=STUDY.samples, threads=1)
    pd.testing.assert_frame_equal(other.pathways, found.pathways)


def test_few_pathways_are_significant_by_chance_with_unequal_classes():
    studies = (example_study(22, 50, rewired=(), seed=seed)[0] for seed in range(5))
    p = pd.concat(run(s, terms=list(SETS), permutations=19).pathways["p"] for s in studies)
    assert (p <= 0.05).mean() <= 0.1
    assert 0.4 < p.mean() < 0.65


def test_outliers_and_unequal_spread_are_not_taken_for_rewiring():
    rng, is_case = np.random.default_rng(0), np.arange(16) >= 8
    values = rng.standard_t(3, (1500, 1, 16)) + 1.5 * rng.normal(size=(1500, 8, 16))
    study = pd.DataFrame(values.reshape(-1, 16) * (1 + 2 * is_case)).rename("G{}".format)
    study.columns = samples = [f"S{number}" for number in range(16)]
    sets = {f"T{number}": list(own) for number, own in enumerate(study.index.values.reshape(-1, 8))}
    classes = pd.DataFrame({"class": np.where(is_case, "case", "control")}, samples)
    options = {"gene_sets": sets, "terms": list(sets), "signature": sets["T0"], "threshold": 0.7}
    p = run(study, samples=classes, permutations=19, threads=1, **options).pathways["p"]
    assert len(p) == 1500
    assert (p <= 0.05).mean() <= 0.055


@pytest.mark.parametrize("varying", [0, 1])
def test_a_pathway_with_no_spread_to_match_is_still_tested(varying):
    expression = STUDY.expression.copy()
    expression.loc[SETS["P01"][varying:], STUDY.samples["class"] == "case"] = 8.0
    expression.loc[SETS["P01"][1:], STUDY.samples["class"] == "control"] = 7.0
    other = run(expression, samples=STUDY.samples, terms=["P01"])
    assert other.pathways[["distance", "p"]].values.tolist() == [[0, 1]]


def test_each_step_can_be_replaced():
    other = run(
        signature=lambda cohort: cohort.ids[:5],
        terms=lambda enrichment: [*enrichment.enriched["term"], "p09"],
        inference=lambda values: np.corrcoef(values.T) ** 2,
        threshold=lambda thresholds, distances, densities: thresholds[3],
        distance=hamming,
    )
    assert (list(other.pathways["term"]), other.threshold) == (["P01", "P09"], 0.2)
    assert list(other.pathways["distance"]) == list(other.pathways["hamming"])
    control = STUDY.expression.loc[SETS["P01"]].T[~other.is_case].corr() ** 2 - np.eye(20)
    np.testing.assert_allclose(other.networks("P01")[0], control * (control > 0.2))


def test_a_doubtful_signature_is_doubted_here_and_handed_on(tmp_path):
    noise = example_study(10, 10, shifted=(), rewired=(), seed=1)[0]
    found = run(noise, signature=None, method="srda", size=20, top=400)
    (doubt,) = found.signature.gene_list().cautions
    assert doubt in found.summary()
    found.write(tmp_path)
    handed_on = own_list(tmp_path / "signature.tsv")
    assert (handed_on.features, len(handed_on.measured)) == (found.signature.features, 400)
    assert (
        doubt in run(noise, signature=tmp_path, terms=found.enrichment.terms["term"][0]).summary()
    )


def test_the_threshold_can_be_given_or_bounded(found):
    assert run(threshold=0.33, inference="aracne").threshold == 0.33
    sparse = run(max_density=0.05)
    assert sparse.threshold > found.threshold
    assert sparse.pathways[["density_control", "density_case"]].mean(axis=None) <= 0.05


def test_probes_are_the_nodes_and_terms_of_other_sizes_are_named():
    probes = pd.concat([STUDY.expression.rename(lambda g, k=k: f"{g}_{k}") for k in ("at", "x")])
    annotation = pd.DataFrame({"probe": probes.index, "symbol": probes.index.str[:4]})
    sets = SETS | {"P03": SETS["P03"][:10]}
    other = run(probes, samples=STUDY.samples, annotation=annotation, gene_sets=sets, max_nodes=39)
    assert other.pathways[["term", "nodes", "signature_nodes"]].values.tolist() == [["P03", 20, 12]]
    assert list(other.left_out["term"]) == ["P01", "P02"]


@pytest.mark.parametrize(("listed", "why"), [([], "is empty"), (["G500", "G000"], "No term of 20")])
def test_nothing_to_compare_is_a_valid_result(listed, why, found, tmp_path):
    empty = report(run(signature=listed))
    assert "no pathway to compare" in empty.summary()
    assert why in empty.summary()
    assert "Blue ones" not in empty.write(tmp_path).read_text()
    written = pd.read_csv(tmp_path / "pathways.tsv", sep="\t")
    assert (len(written), list(written)) == (0, list(found.pathways))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "class=case"}, "two classes are needed"),
        ({"study": example_study(3, 9)[0]}, "needs 4 samples, but one class has 3"),
        ({"gene_sets": None}, "`gene_sets`"),
        ({"gene_sets": {"other": ["TP53", "MYC"]}}, "do not match"),
        ({"terms": ["P99"]}, "is called P99"),
        ({"inference": "pcalg"}, "wgcn, aracne"),
        ({"inference": lambda values: -np.ones((20, 20))}, "weights from 0 to 1"),
        ({"inference": "aracne", "beta": 6}, "applies only"),
        ({"threshold": 2}, "`threshold` must be"),
        ({"threshold": 0.5, "max_density": 0.5}, "Give one"),
        ({"min_density": 0.999}, "Widen the bounds"),
        ({"width": "wide"}, "`width` must be"),
        ({"permutations": -1}, "`permutations` must be"),
        ({"method": "srda"}, "`signature` replaces"),
    ],
)
def test_mistakes_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        run(**options)


def test_the_manual_finds_the_rewired_pathway_and_names_stay_text(examples, tmp_path, tab):
    name = "=<b>$x$"
    STUDY.expression.to_csv("expression.tsv", sep="\t")
    STUDY.samples.to_csv("samples.tsv", sep="\t")
    Path("sets.gmt").write_text("\t".join([name, "", *SETS["P01"]]))
    ran = examples("docs/pathways.md#Rewired pathways", "--permutations", 39)
    table = ran.names["found"].pathways
    assert sorted(table["term"]) == ["P01", "P02", "P03", "P04", "P05"]
    assert list(table.loc[table["adjusted_p"] <= 0.05, "term"]) == ["P01"] == [table["term"][0]]
    assert "In 1 of 1 pathway, co-expression differs" in ran.printed
    assert pd.read_csv("rewired/pathways.tsv", sep="\t").iloc[0, 0] == f"'{name}"
    tab.goto((tmp_path / "rewired/report.html").as_uri())
    assert name in tab.inner_text("#findings")
    assert (tab.locator("img").count(), tab.locator("b").count()) == (4, 0)


def test_rows_that_may_have_been_chosen_by_these_samples_get_no_p():
    rows = list(STUDY.expression.index[:200])
    listed = run(features=rows)
    assert listed.pathways["p"].isna().all()
    assert listed.summary().startswith("Not tested: the listed features may have been chosen")
    assert run(features=rows, independent=True).pathways["p"].notna().all()


def test_the_figure_marks_just_the_pathways_of_the_verdict(found):
    for result, is_found in (found, False), (run(permutations=99), True):
        figures = result.report().figures
        dots = [c for c in figures["ranking"].axes[0].collections if c.get_label() == "significant"]
        marked = sum(len(dot.get_offsets()) for dot in dots)
        assert bool(marked) == is_found
        assert (result.pathways["adjusted_p"] <= 0.05).sum() == marked
    assert {name: unreadable(f) for name, f in figures.items() if unreadable(f)} == {}


def test_too_few_shuffles_are_the_verdict(found):
    assert found.summary().startswith("This test cannot succeed: with 9 shuffles")


def test_repeats_in_only_one_class_leave_no_test():
    is_case = (STUDY.samples["class"] == "case").to_numpy()
    patients = np.where(is_case, (is_case.cumsum() + 1) // 2, 100 + np.arange(len(is_case)))
    samples = STUDY.samples.assign(patient=patients)
    found = run(STUDY.expression, samples=samples, subject="patient", permutations=99)
    assert "Keep one sample of each subject" in found.summary()
