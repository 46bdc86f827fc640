"""Modules find what was planted, leave noise free, and depend on nothing but the values."""

import gzip
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata

import mstknn
from mstknn.compare import planted_clusters
from mstknn.compare.scoring import adjusted_rand

STUDY = mstknn.datasets.demo(genes=120, pairs=2)


def cluster(*inputs, **options):
    return mstknn.cluster(*inputs, progress=False, **options)


@pytest.fixture(scope="module")
def run():
    with cluster(STUDY.expression, STUDY.samples, markers="severity", ops="ratio") as made:
        yield made


@pytest.mark.parametrize("metric", ["spearman", "pearson"])
@pytest.mark.parametrize(
    ("sizes", "r", "noise"), [([6] * 100, 0.8, 0), ([240] * 5, 0.6, 600), ([8, 30, 200], 0.7, 300)]
)
def test_planted_groups_come_back_whole(sizes, r, noise, metric):
    X, truth = planted_clusters(sizes, noise_rows=noise, correlation=r)
    labels = mstknn.MSTkNN(level="modules", metric=metric).fit_predict(X)
    assert adjusted_rand(labels, np.asarray(truth)) > 0.95
    with cluster(X, metric=metric) as run:
        np.testing.assert_array_equal(run.modules, labels)


@pytest.mark.parametrize("samples", [17, 200])
def test_noise_is_left_free(samples):
    noise = np.random.default_rng(samples).lognormal(5, size=(1500, samples))
    with cluster(noise) as rows, cluster(noise[:60], ops="ratio") as pairs:
        assert np.mean(rows.modules >= 0) < 0.01
        assert np.mean(pairs.modules >= 0) < 0.01
        assert "Modules" in rows._repr_html_()


def test_the_pairs_of_two_groups_are_a_module():
    rng = np.random.default_rng(0)
    truth = rng.permutation(np.arange(6).repeat(12))
    X = 0.8**0.5 * rng.normal(size=(6, 40))[truth] + 0.2**0.5 * rng.normal(size=(72, 40))
    low, high = np.sort(truth[np.array(np.triu_indices(72, 1))], axis=0)
    expected = np.append(truth, np.where(low == high, -1, 6 + 6 * low + high))
    with cluster(X, ops="difference") as run:
        assert adjusted_rand(run.modules, expected) > 0.9
        sides = run.module_rows().query("module == 0").groupby("side").row.agg(set)
    assert sorted(len(set(truth[list(rows)])) for rows in sides) == [1, 1]


def test_what_is_said_of_modules_equals_a_slow_count(run):
    table, sizes = run.module_table().set_index("module"), np.bincount(run.modules + 1)[1:]
    assert (run.modules.dtype, run.modules[run.id_of("severity")]) == (np.int32, -1)
    assert table["size"].sort_index().tolist() == sorted(sizes, reverse=True) == list(sizes)
    assert np.isnan(run.module_correlations[run.modules < 0]).all()
    for module in 0, run.n_modules - 1:
        members = run.module(module)
        ranks = rankdata(run.values(members.node), axis=1) - 20.5
        units = ranks / np.linalg.norm(ranks, axis=1, keepdims=True)
        profile = np.sign(members.r.to_numpy()) @ units
        np.testing.assert_allclose(
            run.module_profiles.loc[module], profile / profile.std(), atol=1e-3
        )
        np.testing.assert_allclose(members.r, units @ profile / np.linalg.norm(profile), atol=1e-3)
        assert table.homogeneity[module] == pytest.approx(members.r.abs().mean(), abs=1e-3)
        assert set(table.central[module].split(", ")) == set(members.name[:5])
        assert run.module_number(members.name[0]) == module


def test_a_loose_module_is_less_stable_than_a_tight_one():
    rng = np.random.default_rng(0)
    shared = np.repeat([0.9, 0.3], [60, 50])[:, None]
    X = shared**0.5 * rng.normal(size=(2, 30)).repeat([60, 50], 0)
    X = np.vstack([X + (1 - shared) ** 0.5 * rng.normal(size=X.shape), rng.normal(size=(300, 30))])
    with cluster(X) as run:
        stability = run.module_table().set_index("module").stability
        assert stability[run.modules[0]] > 0.99 > 0.95 > stability.min()


def test_markers_threads_budget_and_row_order_change_nothing(run):
    rows = len(STUDY.expression)
    with cluster(STUDY.expression, ops="ratio", threads=1, memory="60MiB") as bare:
        assert bare.store.has_modules
        np.testing.assert_array_equal(bare.modules, np.delete(run.modules, rows))
    order = np.random.default_rng(0).permutation(rows)
    with cluster(STUDY.expression.iloc[order]) as shuffled, cluster(STUDY.expression) as plain:
        assert adjusted_rand(shuffled.modules, plain.modules[order]) == 1


def test_levels_are_nested_and_leave_the_clusters_alone(run):
    finer = None
    for count in run.n_modules + 9, run.n_modules, 5, 1:
        with run.recut(modules=count, progress=False) as level:
            np.testing.assert_array_equal(level.labels, run.labels)
            np.testing.assert_array_equal(level.modules < 0, run.modules < 0)
            assert level.modules.max() + 1 == len(level.module_table()) == count
            if finer is not None:
                assert len(set(zip(finer, level.modules, strict=True))) == len(set(finer))
            finer = level.modules
            with level.recut(progress=False) as again:
                np.testing.assert_array_equal(again.modules, run.modules)


def test_modules_that_were_skipped_are_worked_out_later(run, tmp_path):
    with run.recut(modules=0, progress=False) as bare, bare.recut(progress=False) as again:
        assert (bare.store.has_modules, again.store.has_modules) == (False, True)
        assert "module" not in pd.read_csv(mstknn.export(bare, tmp_path / "bare.csv"))
        np.testing.assert_array_equal(bare.modules, run.modules)
        pd.testing.assert_frame_equal(again.module_table(), run.module_table())


def test_a_store_of_an_earlier_release_gets_its_modules(tmp_path):
    packed = Path(__file__).parents[2] / "data/store-0.1.0.h5.gz"
    (tmp_path / "old.h5").write_bytes(gzip.decompress(packed.read_bytes()))
    with mstknn.open(tmp_path / "old.h5") as old:
        old.recut(out=tmp_path / "new.h5", progress=False).close()
        with h5py.File(tmp_path / "new.h5") as file:
            np.testing.assert_array_equal(file["modules/labels"], old.modules)


def test_exports_and_enrichment_take_modules(run, tmp_path):
    def exported(name, **options):
        return mstknn.export(run, tmp_path / name, progress=False, **options)

    np.testing.assert_array_equal(pd.read_csv(exported("all.csv")).module, run.modules)
    assert set(pd.read_csv(exported("one.csv", module=3)).node) == set(run.module(3).node)
    assert pd.read_csv(exported("modules.csv", table="modules")).up.tolist() == list(
        run.module_table().up
    )
    profiles = pd.read_csv(exported("profiles.csv", table="profiles"), index_col="module")
    pd.testing.assert_frame_equal(profiles, run.module_profiles, atol=1e-5, check_index_type=False)

    nodes = mstknn.io.read_gene_sets(exported("nodes.gmt", table="modules")).genes
    genes = mstknn.io.read_gene_sets(exported("genes.gmt", table="modules", genes=True)).genes
    assert set(nodes["module_3"]) == set(run.module(3).name)
    assert set(genes["module_3"]) == set(run.module_rows().query("module == 3").name)
    of_cluster = mstknn.io.read_gene_sets(exported("cluster.gmt", cluster=7, genes=True)).genes
    assert set(of_cluster["cluster_7"]) == set(run.names(run.rows_in(run.members(7))))
    found = mstknn.enrichment.enrich(run, dict(genes), module=3, progress=False)
    assert found.terms.term[0] == "module_3"


@pytest.mark.parametrize(("module", "message"), [(9999, "from 0 to"), ("severity", "in no module")])
def test_mistakes_are_named(run, module, message):
    with pytest.raises(mstknn.InputError, match=message):
        run.module(module)
