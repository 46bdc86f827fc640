"""The whole analysis of subnetworks, its evaluation and its transformer."""

import pickle
from dataclasses import replace
from threading import Event

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.pipeline import make_pipeline

import subnetwork_reference as slow
from mstknn import InputError
from mstknn.genes.lists import own_list
from mstknn.pages.verdict import Status
from mstknn.study.loading import load_study
from mstknn.subnetworks import (
    SubnetworkMarkers,
    evaluation,
    planted_study,
    subnetworks,
)
from mstknn.subnetworks.settings import CohortSettings

QUICK = {"max_markers": 5, "baselines": "none", "folds": 0, "progress": False}


@pytest.fixture(scope="module")
def study():
    return planted_study(effect=1.2)


@pytest.fixture(scope="module")
def result(study):
    return analyse(study)


def analyse(study, **options):
    usual = {"label": "class", "case": "case", "network": study.network} | QUICK
    return subnetworks(study.expression, study.samples, **usual | options)


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_module_is_the_best_marker(seed):
    study = planted_study(genes=600, samples=200, modules=1, effect=1, seed=seed)
    genes = analyse(study, max_markers=2).genes.query("marker == 'subnetwork_1'")["gene"]
    assert len(set(genes[:8]) & set(study.modules[0])) >= 7


def test_markers_are_disjoint_connected_and_described_rightly(study, result):
    graph, is_case = nx.Graph(study.network.to_numpy().tolist()), study.samples["class"] == "case"
    assert result.genes["gene"].is_unique
    assert result.markers["score"].is_monotonic_decreasing
    for marker in result.markers.itertuples():
        part = graph.subgraph(marker.genes.split(", "))
        edges = result.edges[result.edges["marker"] == marker.marker]
        assert nx.is_connected(part)
        assert nx.utils.edges_equal(part.edges, zip(edges["a"], edges["b"], strict=True))
        values = study.expression.loc[list(part)].T
        assert marker.up == (values[is_case].mean() > values[~is_case].mean()).sum()
        activity = result.activity.loc[marker.marker].to_numpy()
        assert marker.power == pytest.approx(slow.welch(activity, is_case.to_numpy()))


def test_auc_is_at_chance_on_shuffled_classes(study):
    areas = []
    for seed in range(5):
        labels = np.random.default_rng(seed).permutation(study.samples["class"])
        found = analyse(replace(study, samples=study.samples.assign(**{"class": labels})), folds=4)
        areas += found.auc["auc"].tolist()
        assert found.markers["power"][0] > 4  # Which is why power is no evidence.
    assert np.mean(areas) == pytest.approx(0.5, abs=0.08)
    assert analyse(study, folds=4).auc["auc"][0] > 0.9


def test_no_search_sees_its_test_samples_or_their_subjects(study, monkeypatch):
    seen, tested = [], []
    discover, evaluate = evaluation.discover, evaluation.evaluate
    monkeypatch.setattr(evaluation, "discover", lambda *a: seen.append(a[1]) or discover(*a))
    monkeypatch.setattr(evaluation, "evaluate", lambda *a: tested.append(a[2]) or evaluate(*a))
    paired = replace(study, samples=study.samples.assign(person=np.arange(80) // 2))
    analyse(paired, subject="person", folds=4, repeats=2, threads=1)
    assert sorted(np.concatenate([fold.test for fold in tested])) == sorted([*range(80)] * 2)
    for samples, fold in zip(seen[1:-1], tested, strict=True):
        assert set(samples // 2) == set(range(40)) - set(fold.test // 2)


def test_an_interruption_stops_the_searches_that_are_running(study, monkeypatch):
    discover, started, stopped = evaluation.discover, Event(), []

    def interrupted_or_endless(panel, samples, *rest):
        if len(samples) == 80:
            started.wait(10)
            raise KeyboardInterrupt
        started.set()
        with pytest.raises(InterruptedError):
            any(not discover(panel, samples, *rest) for _ in range(1000))
        stopped.append(samples)

    monkeypatch.setattr(evaluation, "discover", interrupted_or_endless)
    with pytest.raises(KeyboardInterrupt):
        analyse(study, folds=3, threads=2)
    assert stopped


def test_a_small_study_gets_fewer_folds():
    found = analyse(planted_study(genes=40, samples=16), folds=None, max_markers=1)
    assert found.folds["fold"].tolist() == [1, 2, 3, 4, 5, 6]
    with pytest.raises(InputError, match="A class of 4 is too small"):
        analyse(planted_study(genes=40, samples=9), folds=None)


def test_ten_folds_rank_on_six_and_select_on_three(study):
    cohort = load_study(CohortSettings(study.expression, study.samples, label="class", case="case"))
    for fold in evaluation.make_folds(cohort, 10, 1, 0):
        assert [len(fold.ranking), len(fold.selection), len(fold.test)] == [48, 24, 8]
        assert sorted([*fold.training, *fold.test]) == list(range(80))


@settings(max_examples=5)
@given(st.integers(0, 1000), st.sampled_from([0.3, 1, 30]))
def test_evaluation_equals_one_built_from_scikit_learn(seed, effect):
    is_case, rng = np.arange(60) % 3 == 0, np.random.default_rng(seed)
    activity = rng.standard_normal((6, 60)) + effect * rng.random((6, 1)) * is_case
    fold = evaluation.Fold(1, 1, *np.split(np.arange(60), [30, 45]))
    fitting = activity[:, fold.ranking].T
    X = (activity.T - fitting.mean(axis=0)) / fitting.std(axis=0, ddof=1)

    def area(columns, samples):
        model = LogisticRegression(solver="newton-cholesky", tol=1e-12)
        model.fit(X[fold.ranking][:, columns], is_case[fold.ranking])
        weights = evaluation.logistic_weights(X[fold.ranking][:, columns].T, is_case[fold.ranking])
        assert weights == pytest.approx([*model.intercept_, *model.coef_[0]], abs=1e-6)
        return roc_auc_score(is_case[samples], model.decision_function(X[samples][:, columns]))

    kept, best = [], 0
    for column in np.argsort(-slow.welch(fitting.T, is_case[fold.ranking])):
        if (tried := area([*kept, column], fold.selection)) > best + 1e-12:
            kept, best = [*kept, column], tried
    outcome = evaluation.evaluate(activity, is_case, fold)
    assert (outcome.selected, outcome.auc) == (len(kept), pytest.approx(area(kept, fold.test)))


def test_error_against_true_positive_rate():
    is_case, rates = np.array([1, 0, 1, 0], bool), evaluation.TRUE_POSITIVE_RATES
    errors = evaluation.error_curve(np.array([4, 3, 2, 1]), is_case)
    assert errors == pytest.approx((1 - rates) / 2 + 0.25 * (rates > 0.5))
    nothing = evaluation.evaluate(
        np.zeros((0, 4)), is_case, evaluation.Fold(1, 1, *[np.arange(4)] * 3)
    )
    assert nothing.auc == 0.5
    assert evaluation.error_curve(nothing.standings, is_case) == pytest.approx(0.5)


@given(st.lists(st.integers(0, 4), min_size=4, max_size=30))
def test_the_error_curve_follows_scikit_learns_roc_curve(scores):
    is_case, rates = np.arange(len(scores)) % 3 == 0, evaluation.TRUE_POSITIVE_RATES
    false, true, _ = roc_curve(is_case, scores, drop_intermediate=False)
    missed, alarms = 1 - rates, np.interp(rates - 1e-12, true, false)
    expected = is_case.mean() * missed + (~is_case).mean() * alarms
    assert evaluation.error_curve(np.array(scores), is_case) == pytest.approx(expected)


def test_two_cohorts_with_every_baseline(study):
    other = planted_study(effect=1.2, samples=60, seed=1)
    sets = {"planted": study.modules[0], "other": ["G290", "G291", "G292", "G293", "G294"]}
    found = analyse(
        study,
        second=other.expression.drop(study.modules[0][0])[::-1] * 3 + 7,
        second_samples=other.samples.rename(columns={"class": "group"}),
        second_label="group",
        gene_sets=sets,
        baselines="genes,gene-sets,greedy",
        folds=3,
    )
    across = found.auc[found.auc["found_in"] != found.auc["tested_in"]]
    assert across["type"].tolist() == ["subnetworks", "genes", "gene-sets", "greedy"] * 2
    assert across["auc"].min() > 0.75
    lists = found.all_markers.groupby(["type", "found_in"])["genes"].agg(", ".join).str.split(", ")
    first, second = map(set, lists["subnetworks"])
    assert found.overlap["overlap"][0] == len(first & second) / len(first | second)
    assert set(lists["genes"].iloc[0]) <= first & set().union(*study.modules)
    assert found.all_markers.query("type == 'gene-sets'")["marker"].iloc[0] == "planted"
    assert found.enrichment["term"].unique().tolist() == ["planted"]
    assert found.errors.groupby(["type", "found_in", "tested_in"])["error"].min().max() < 0.3


def test_a_type_with_no_markers_has_no_error_curve(study):
    found = analyse(study, baselines="gene-sets", gene_sets={"tiny": study.modules[0][:3]}, folds=3)
    assert found.auc["markers"].tolist() == [5, 0]
    assert set(found.errors["type"]) == {"subnetworks"}


def test_a_sweep_repeats_the_search_for_each_theta(study):
    swept = analyse(study, sweep=True, theta=3, max_markers=2).all_markers
    assert swept["theta"].unique().tolist() == [3, 1, 2, 4, 8, 16, np.inf]
    alone = analyse(study, theta=1, max_markers=2).markers
    assert swept[swept["theta"] == 1]["genes"].tolist() == alone["genes"].tolist()


def test_order_and_threads_change_nothing(study, result):
    expression, network = study.expression.iloc[::-1, ::-1], study.network.iloc[::-1, ::-1]
    found = analyse(replace(study, expression=expression, network=network), threads=4)
    pd.testing.assert_frame_equal(found.markers, result.markers)


@pytest.mark.parametrize("entrez_in", ["network", "matrix", "sets"])
def test_a_gene_table_joins_symbols_and_entrez_ids(study, result, entrez_in):
    number = {gene: str(1000 + int(gene[1:])) for gene in study.expression.index}
    table = pd.DataFrame({"entrez": number.values(), "symbol": number.keys()})
    genes = study.expression.index.map(number if entrez_in == "matrix" else str.lower)
    probes = pd.DataFrame({"probe": [f"p{n}" for n in range(300)], "gene": genes})
    mixed = replace(study, expression=study.expression.set_axis(probes["probe"]))
    if entrez_in == "network":
        mixed = replace(mixed, network=study.network.map(number.get))
    members = [number[gene] if entrez_in == "sets" else gene for gene in study.modules[0]]
    options = {"annotation": probes, "gene_sets": {"planted": members}}
    with pytest.raises(InputError, match=r"do not match.*`gene_table`"):
        analyse(mixed, **options)
    found = analyse(mixed, gene_table=table, **options)
    assert found.markers["genes"].tolist() == result.markers["genes"].tolist()
    assert set(found.enrichment["genes"][0].split(", ")) <= set(study.modules[0])
    assert found.cohorts[0].coverage.translated == (None if entrez_in == "sets" else 300)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"network": [("TP53", "MDM2")]}, r"\(G000, .*\) do not match .* \(MDM2, TP53\)"),
        ({"network": [("G000", f"G{n}") for n in range(100, 200)]}, "no path of 5 measured genes"),
        ({"network": [("G000", "X")], "baselines": None, "folds": 3}, "0 genes are joined by 0"),
        ({"network": None}, "`network`"),
        ({"theta": -1}, "`theta`"),
        ({"theta": np.nan}, "`theta`"),
        ({"longest": 9}, "`longest` .* to 8"),
        ({"longest": 4}, "`longest` .* from 5 to 8"),
        ({"folds": 2}, "`folds`"),
        ({"folds": 31}, "Lower .*folds"),
        ({"baselines": "genes,magic"}, "cannot be 'magic'"),
        ({"baselines": "gene-sets"}, "`gene_sets`"),
        ({"second_case": "x"}, "`second_case` needs a second cohort"),
        ({"where": "sample=S001,S002,S004,S005,S006"}, "case .* has 2 samples"),
        ({"gene_table": pd.DataFrame({"symbol": ["A"]})}, "does not pair symbols"),
    ],
)
def test_mistakes_are_named(study, options, message):
    with pytest.raises(InputError, match=message):
        analyse(study, **options)


def test_linear_values_in_any_unit_are_logged_unless_declared(study, result):
    linear = 2 ** (study.expression + 8)
    for unit in 1, 1000, 0.001:
        found = analyse(replace(study, expression=linear * unit))
        pd.testing.assert_frame_equal(found.markers, result.markers)
    as_they_are = analyse(replace(study, expression=linear), transform="none").genes
    assert as_they_are["case_mean"].min() > 50
    with pytest.raises(InputError, match=r"second cohort.*`second_scale=.log2.`"):
        analyse(study, second=study.expression, second_samples=study.samples, second_scale="linear")


def test_by_default_greedy_modules_are_not_sought(study):
    assert set(analyse(study, baselines=None).all_markers["type"]) == {"subnetworks", "genes"}


def test_rows_that_may_have_been_chosen_with_these_samples_get_no_auc(tmp_path):
    noise, other = (planted_study(effect=0, samples=40, seed=seed) for seed in (0, 1))
    gaps = slow.welch(noise.expression.to_numpy(), (noise.samples["class"] == "case").to_numpy())
    options = {"features": list(noise.expression.index[np.argsort(-gaps)[:120]]), "folds": 3}
    found = analyse(noise, **options)
    assert found.findings()[0].status is Status.UNTESTED
    assert "AUC" not in found.summary()
    assert found.auc.empty
    assert len(analyse(noise, independent=True, **options).auc) == 1
    second = {"second": other.expression.add_prefix("b")}
    second["second_samples"] = other.samples.add_prefix("b", axis=0)
    assert analyse(noise, **second, **options).auc.empty  # The second may have chosen the list.
    analyse(noise).write(tmp_path / "first")
    both = analyse(noise, **second, features=tmp_path / "first/features.txt", folds=3)
    assert both.findings()[0].status is Status.UNTESTED
    assert both.auc["tested_in"].tolist() == ["the second cohort"] * 2


@pytest.mark.parametrize("sign", [1, -1])
def test_an_opposite_effect_in_the_second_cohort_is_no_replication(study, sign):
    other = planted_study(effect=1.2, seed=1)
    signs = 1
    for one in study, other:
        means = one.expression.T.groupby(one.samples["class"].eq("case")).mean()
        signs *= means.loc[True] - means.loc[False]
    second = {"second": other.expression.mul(sign * np.sign(signs), axis=0), "second_scale": "log2"}
    repeats = replace(study, samples=study.samples.assign(patient=study.samples.index))
    second |= {"second_samples": other.samples, "second_subject": "sample"}
    found = analyse(repeats, subject="patient", derived="patient", **second)
    assert (sign * found.genes["t"] * found.genes["t_second"] > 0).all()
    assert ("no replication" in found.summary()) == (sign < 0)


def batched(seed, effect=0.0, share=0.85):
    """Most cases are in a batch that shifts a third of the genes, and triples their spread."""
    study, rng = planted_study(effect=effect, samples=120, seed=seed), np.random.default_rng(seed)
    in_batch = (study.samples["class"] == "case").to_numpy() == (rng.random(120) < share)
    values = study.expression.copy()
    values.iloc[::3, in_batch] = 3 * values.iloc[::3, in_batch] + rng.normal(0, 3, (100, 1))
    samples = study.samples.assign(batch=np.where(in_batch, "B", "A"), age=rng.normal(size=120))
    return replace(study, expression=values, samples=samples)


def test_an_outcome_that_only_a_batch_drives_is_at_chance_once_adjusted():
    plain = analyse(batched(0), folds=5)
    assert plain.auc["auc"][0] > 0.75
    assert "class goes with batch, which" in plain.summary()
    areas = [analyse(batched(seed), folds=5, adjust="batch").auc["auc"][0] for seed in range(6)]
    assert np.mean(areas) == pytest.approx(0.5, abs=0.06)
    confounded = analyse(batched(0, share=1), folds=5, adjust="batch")
    assert "batch" not in confounded.summary()
    assert confounded.findings()[0].status is Status.NOTHING
    assert analyse(batched(0, 1.5, 0.6), folds=5, adjust="batch,age").auc["auc"][0] > 0.85


def test_the_genes_carry_what_they_were_chosen_from(study, tmp_path):
    probes = pd.DataFrame({"probe": [f"p{n}" for n in range(300)], "gene": study.expression.index})
    arrayed = replace(study, expression=study.expression.set_axis(probes["probe"]))
    found = analyse(arrayed, annotation=probes, network=study.network[:200], draw=0)
    found.write(tmp_path)
    listed, probe_of = own_list(tmp_path), probes.set_index("gene")["probe"]
    assert set(listed.features) == set(probe_of[found.genes["gene"]])
    assert set(listed.measured) == set(probe_of[np.unique(study.network[:200])])
    assert listed.annotation.translate(["p1"], "symbol") == {"p1": ("G001",)}
    assert "not tested" in listed.cautions[0]
    again = analyse(arrayed, annotation=probes, features=tmp_path / "features.txt", folds=3)
    assert "Not tested: 80 of these samples also chose" in again.summary()


def test_string_ids_and_one_of_several_species(study, result):
    protein = {gene: f"9606.ENSP{gene[1:]:0>11}" for gene in study.expression.index}
    info = pd.DataFrame({"#string_protein_id": protein.values(), "preferred_name": protein.keys()})
    links = study.network.map(protein.get).set_axis(["protein1", "protein2"], axis=1)
    found = analyse(study, network=links, annotation=info)
    assert found.markers["genes"].equals(result.markers["genes"])

    ends = [f"Official Symbol Interactor {end}" for end in "AB"]
    human, mouse = (e.set_axis(ends, axis=1) for e in (study.network, study.network[::-1].copy()))
    mouse[ends[0]] = mouse[ends[0]].to_numpy()[::-1]
    both = pd.concat([human, mouse], ignore_index=True)
    for end in "AB":
        both[f"Organism Interactor {end}"] = np.repeat([9606, 10090], len(human))
    both["Experimental System Type"] = "physical"
    with pytest.raises(InputError, match="`species"):
        analyse(study, network=both)
    found = analyse(study, network=both, species="human")
    assert found.markers["genes"].equals(result.markers["genes"])


def test_a_second_cohort_may_not_repeat_samples(study):
    repeated = study.expression.iloc[:, :20].copy()
    repeated.iloc[:10, :5] = 0  # As if imputed.
    with pytest.raises(InputError, match="repeats 20 samples of the first"):
        analyse(study, second=repeated, second_samples=study.samples)


def test_the_transformer_scores_new_samples(study, result):
    X, y = study.expression.T, study.samples["class"] == "case"
    model = clone(SubnetworkMarkers(study.network, max_markers=5)).set_output(transform="pandas")
    activity = model.fit_transform(X, y)
    pd.testing.assert_frame_equal(activity, result.activity.T, check_names=False)
    assert model.power_ == pytest.approx(result.markers["power"])

    genes = [gene for marker in model.markers_ for gene in marker]
    one = pickle.loads(pickle.dumps(model)).transform(X[genes].head(1))
    pd.testing.assert_frame_equal(one, activity.head(1))
    with pytest.raises(InputError, match=f"lacks 1 gene of the markers: {genes[0]}"):
        model.transform(X.drop(columns=genes[0]))
    with pytest.raises(InputError, match="299 columns for 300 genes"):
        model.transform(X.to_numpy()[:, 1:])

    for unlike in 2 ** (X + 8), X.head(1) + 8:
        with pytest.raises(InputError, match="normalise these samples as the training"):
            model.transform(unlike)

    new = planted_study(effect=1.2, seed=1)
    pipeline = make_pipeline(model.set_params(genes=list(X)), LogisticRegression())
    assert pipeline.fit(X.to_numpy(), y).score(new.expression.T.to_numpy(), y) > 0.85


def test_the_transformer_names_mistakes(study):
    X, y = study.expression.T, study.samples["class"]
    for arguments, message in [
        ((X, np.arange(80) % 3), "two classes"),
        ((X.to_numpy(), y), "do not match"),
        ((X.rename(columns={"G001": "G000"}), y), "several columns for G000"),
        ((X.iloc[:, :4], y), "no path of 5"),
    ]:
        with pytest.raises(InputError, match=message):
            SubnetworkMarkers(study.network).fit(*arguments)
