"""With a matrix, findings must also beat shuffles of the samples' classes."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from mstknn import InputError
from mstknn.pages.verdict import Status
from mstknn.subpathways import example, meta_pathway, perturb, subpathways
from subpathway_reference import dense_system, random_edges

EXAMPLE = example()
GRAPH = meta_pathway(EXAMPLE.pathways)
OPTIONS = {"label": "class", "case": "case", "scale": "log2", "progress": False, "threads": 1}


def study(seed, samples=12, shift=0.0, repeats=1):
    """Each pathway's 30 genes are co-expressed. `shift` raises the planted branch in the cases."""
    rng, is_case = np.random.default_rng(seed), np.arange(samples) % 2 == 0
    values = 0.9 * rng.normal(size=(40, samples)).repeat(30, axis=0)
    values += 0.3 * rng.normal(size=values.shape)
    values[:10] += shift * is_case
    table = pd.DataFrame({"class": np.where(is_case, "case", "control")})
    if repeats > 1:
        table = table.assign(patient=[f"P{n}" for n in table.index]).loc[
            table.index.repeat(repeats)
        ]
        values = values.repeat(repeats, axis=1) + 0.05 * rng.normal(size=(1200, len(table)))
    table.index = [f"S{n}" for n in range(len(table))]
    return pd.DataFrame(values, EXAMPLE.contrasts["noise"].index[:1200], table.index), table


def analyse(matrix, table, **options):
    return subpathways(matrix, table, pathways=GRAPH, **OPTIONS | {"permutations": 199} | options)


def passes(found):
    return len(found.structures) > 0 or (found.pathways["adjusted_p"] <= 0.05).any()


def test_a_nodes_p_equals_that_of_all_arrangements():
    rng = np.random.default_rng(0)
    graph = meta_pathway(random_edges(rng, 12, 20))
    is_case, count = np.arange(7) < 3, len(graph.nodes)
    values = rng.normal(size=(count, 7)) + 4 * rng.random((count, 1)) * is_case
    table = pd.DataFrame({"class": np.where(is_case, "case", "control")}, list("abcdefg"))
    found = perturb(
        pd.DataFrame(values, graph.nodes["id"], table.index), table, graph=graph, **OPTIONS
    )
    system = dense_system(count, graph.edges)[0]
    profiles = np.vstack([values, np.linalg.solve(system, values)])
    noise = np.linalg.solve(system, np.random.default_rng(0).normal(size=(count, 64))).std(axis=1)
    spread = profiles.std(axis=1) + np.median(values.std(axis=1)) * np.r_[np.ones(count), noise]

    def strengths(cases):
        labels = np.isin(np.arange(7), cases)
        gaps = profiles[:, labels].mean(axis=1) - profiles[:, ~labels].mean(axis=1)
        return (np.abs(gaps) / spread).reshape(2, -1).max(axis=0)

    maxima = np.array([strengths(cases).max() for cases in combinations(range(7), 3)])
    expected = [(maxima >= strength - 1e-12).mean() for strength in strengths((0, 1, 2))]
    assert found.nodes["p_classes"].tolist() == pytest.approx(expected)


def test_co_expression_alone_is_not_found_and_its_fold_changes_claim_nothing():
    from_matrix = from_changes = 0
    for seed in range(12):
        found = analyse(*study(seed))
        changes = found.perturbation.contrast.genes["log2fc"]
        plain = subpathways(changes, pathways=GRAPH, permutations=199, progress=False)
        from_matrix, from_changes = from_matrix + passes(found), from_changes + passes(plain)
        assert len(plain.structures) == 0 or plain.findings()[0].status is Status.UNTESTED
    assert from_matrix <= 1 < 5 <= from_changes


def test_a_planted_branch_is_found_and_its_co_expressed_rivals_are_not():
    found = analyse(*study(0, 20, shift=3), pathway_p=1, permutations=999)
    assert found.findings()[0].status is Status.FOUND
    planted = set(EXAMPLE.planted["tumour"])
    assert all(planted & set(nodes.split(", ")) for nodes in found.structures["nodes"])
    assert found.pathways.query("adjusted_p <= 0.05")["title"].tolist() == ["Pathway 01"]
    assert (found.structures["calibrated_p"] >= found.structures["p_classes"]).all()


def test_adjusted_p_values_in_a_table_make_it_a_test():
    changes = EXAMPLE.contrasts["tumour"].to_frame()
    changes["padj"] = np.where(changes["log2fc"] > 2, 0.001, 1)
    found = subpathways(changes.reset_index(), pathways=GRAPH, permutations=499, progress=False)
    assert found.findings()[0].status is Status.FOUND


def test_repeated_samples_are_shuffled_by_subject():
    with pytest.raises(InputError, match="`subject"):
        analyse(*study(0, 10, repeats=3))
    assert sum(passes(analyse(*study(s, 10, repeats=3), subject="patient")) for s in range(8)) <= 1
    with pytest.raises(InputError, match="`max_q` takes samples as independent"):
        analyse(*study(0, 10, repeats=3), subject="patient", max_q=0.1)


def test_pairing_takes_out_what_differs_between_subjects():
    matrix, table = study(0, 20, shift=3)
    matrix += np.random.default_rng(1).normal(0, 6, (1200, 10)).repeat(2, axis=1)
    paired = analyse(matrix, table.assign(pair=np.arange(20) // 2), subject="pair")
    assert paired.nodes["p_classes"].min() <= 0.05 < analyse(matrix, table).nodes["p_classes"].min()


def test_three_against_three_cannot_succeed():
    verdict = analyse(*study(0, 6, shift=9)).findings()[0]
    assert verdict.status is Status.CANNOT_SUCCEED
    assert "10% of all shuffles" in verdict


def test_listed_rows_need_to_be_independent():
    matrix, table = study(0, 20, shift=3)
    with pytest.raises(InputError, match="`independent=True`"):
        analyse(matrix, table, features=list(matrix.index[:600]))
    assert passes(analyse(matrix, table, features=list(matrix.index[:600]), independent=True))
