"""Modules find what was planted, leave noise free, and depend on nothing but the values."""

import gzip
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import mstknn
from mstknn.compare import planted_clusters
from mstknn.compare.scoring import adjusted_rand

STUDY = mstknn.datasets.demo(genes=150)


def cluster(*inputs, **options):
    return mstknn.cluster(*inputs, progress=False, **options)


@pytest.fixture(scope="module")
def run():
    with cluster(STUDY.expression, STUDY.samples, markers="severity", ops="ratio") as made:
        yield made


@pytest.mark.parametrize(
    ("sizes", "r", "noise"), [([6] * 100, 0.8, 0), ([240] * 5, 0.6, 600), ([8, 30, 200], 0.7, 300)]
)
def test_planted_groups_come_back_whole(sizes, r, noise):
    X, truth = planted_clusters(sizes, noise_rows=noise, correlation=r)
    labels = mstknn.MSTkNN(level="modules").fit_predict(X)
    assert adjusted_rand(labels, np.asarray(truth)) > 0.95
    with cluster(X) as run:
        np.testing.assert_array_equal(run.modules, labels)


@pytest.mark.parametrize("samples", [17, 200])
def test_noise_is_left_free(samples):
    noise = np.random.default_rng(samples).lognormal(5, size=(1500, samples))
    with cluster(noise) as rows, cluster(noise[:60], ops="ratio") as pairs:
        assert np.mean(rows.modules >= 0) < 0.01
        assert np.mean(pairs.modules >= 0) < 0.01
        assert "Modules" in rows._repr_html_()


def test_what_is_said_of_modules_equals_a_slow_count(run):
    table, sizes = run.module_table().set_index("module"), np.bincount(run.modules + 1)[1:]
    assert (run.modules.dtype, run.modules[run.id_of("severity")]) == (np.int32, -1)
    assert table["size"].sort_index().tolist() == sorted(sizes, reverse=True) == list(sizes)
    assert np.isnan(run.module_correlations[run.modules < 0]).all()
    for module in 0, run.n_modules - 1:
        members = run.module(module)
        source = run.module_source
        units = source.in_input_order(source.cleaned(members.node.to_numpy()))
        plain = np.corrcoef(units, np.log(run.values(members.node))).diagonal(len(units))
        assert plain.min() > 0.9
        profile = np.sign(members.r.to_numpy()) @ units
        np.testing.assert_allclose(
            run.module_profiles.loc[module], profile / profile.std(), atol=1e-3
        )
        np.testing.assert_allclose(members.r, units @ profile / np.linalg.norm(profile), atol=1e-3)
        assert table.homogeneity[module] == pytest.approx(members.r.abs().mean(), abs=1e-3)
        assert set(table.central[module].split(", ")) == set(members.name[:5])
        assert run.module_number(members.name[0]) == module


def test_markers_threads_and_budget_change_nothing(run):
    rows = len(STUDY.expression)
    with cluster(STUDY.expression, ops="ratio", threads=1, memory="60MiB") as bare:
        assert bare.store.has_modules
        np.testing.assert_array_equal(bare.modules, np.delete(run.modules, rows))
        np.testing.assert_array_equal(bare.module_data.stability, run.module_data.stability)


def test_only_pairs_that_add_something_make_a_module(run):
    table = run.module_table()
    assert (table.rows > 0).sum() == 12
    (module,) = table.module[table.pairs > 0]
    assert set(run.module(module).name) == {f"{left}/{right}" for left, right in STUDY.pairs}
    parts = run.module_rows().query(f"module == {module}")
    assert sorted(parts.side) == [-1] * 5 + [1] * 5


def test_a_number_of_modules_never_joins_unrelated_ones(run):
    rows = len(STUDY.expression)
    for count in 21, 5, 1:
        with run.recut(modules=count, progress=False) as level:
            np.testing.assert_array_equal(level.labels, run.labels)
            assert level.modules.max() + 1 == len(level.module_table()) == count
            origins = pd.Series(run.modules[:rows]).groupby(level.modules[:rows]).nunique()
            assert (origins.drop(-1) == 1).all()
            with level.recut(progress=False) as again:
                np.testing.assert_array_equal(again.modules, run.modules)


def test_modules_that_were_skipped_are_worked_out_later(run, tmp_path):
    with run.recut(modules=0, progress=False) as bare, bare.recut(progress=False) as again:
        assert (bare.store.has_modules, again.store.has_modules) == (False, True)
        assert "module" not in pd.read_csv(mstknn.export(bare, tmp_path / "bare.csv"))
        np.testing.assert_array_equal(bare.modules, run.modules)
        pd.testing.assert_frame_equal(again.module_table(), run.module_table())


def test_a_store_of_an_earlier_release_gets_its_modules(tmp_path):
    packed = Path(__file__).parents[1] / "data/store-0.1.0.h5.gz"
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
