"""The graph and the modules, in scikit-learn, UMAP, Leiden and scanpy."""

import sys

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import mstknn
from mstknn import NeighborsTransformer

RNG = np.random.default_rng(0)
TYPES = RNG.integers(3, size=600)
CELLS = 2 * RNG.normal(size=(3, 20))[TYPES] + RNG.normal(size=(600, 20))


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_equals_scikit_learn(metric, mode, shrink):
    options = {"n_neighbors": 7, "metric": metric, "mode": mode}
    ours, theirs = NeighborsTransformer(**options), KNeighborsTransformer(**options)
    new = np.vstack([CELLS[500:], CELLS[[0] * 20]])
    for block_nodes in 1000, 150:
        shrink(block_nodes)
        for found, expected in (
            (ours.fit_transform(CELLS[:500]), theirs.fit_transform(CELLS[:500])),
            (ours.transform(csr_matrix(new)), theirs.transform(new)),
        ):
            assert found.shape == expected.shape
            np.testing.assert_array_equal(found.indices, expected.indices)
            np.testing.assert_allclose(found.data, expected.data, atol=1e-7)


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks_fail_only_on_rows_of_zeros():
    results = check_estimator(NeighborsTransformer(), on_fail=None)
    for failure in (result["exception"] for result in results if result["status"] == "failed"):
        assert "are all zeros" in f"{failure} {failure.__cause__}"
    assert sum(result["status"] == "passed" for result in results) >= 35


def test_a_precomputed_classifier():
    steps = NeighborsTransformer(9), KNeighborsClassifier(9, metric="precomputed")
    assert make_pipeline(*steps).fit(CELLS[:400], TYPES[:400]).score(CELLS[400:], TYPES[400:]) == 1


@pytest.mark.filterwarnings("ignore")
def test_scanpy_leiden_and_umap(monkeypatch):
    if sys.version_info < (3, 12):  # The scanpy of later Pythons cannot do without compiling.
        monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # That would take a minute.
    sc, umap = pytest.importorskip("scanpy"), pytest.importorskip("umap")
    adata = sc.AnnData(CELLS[:150])
    sc.pp.neighbors(adata, use_rep="X", transformer=NeighborsTransformer(15), metric="cosine")
    recorded = adata.uns["neighbors"]["params"]
    assert (recorded["n_neighbors"], recorded["metric"]) == (15, "cosine")
    sc.tl.leiden(adata, resolution=0.3, flavor="igraph", n_iterations=2)
    assert adjusted_rand_score(adata.obs["leiden"], TYPES[:150]) == 1

    graph = NeighborsTransformer(15).fit_transform(CELLS[:150])
    lists = graph.indices.reshape(150, -1), graph.data.reshape(150, -1)
    places = umap.UMAP(n_neighbors=16, precomputed_knn=lists, n_epochs=15).fit_transform(
        CELLS[:150]
    )
    assert KNeighborsClassifier().fit(places, TYPES[:150]).score(places, TYPES[:150]) > 0.95


@pytest.fixture
def adata():
    study = mstknn.datasets.demo(genes=150)
    made = pytest.importorskip("anndata").AnnData(study.expression.T, obs=study.samples)
    made.raw, made.layers["counts"] = made.copy(), csr_matrix(made.X)
    made.X = np.random.default_rng(1).normal(size=made.shape)
    return made


@pytest.mark.parametrize("chosen", [{"layer": "counts"}, {"use_raw": True}])
def test_a_layer_or_the_raw_matrix(adata, chosen, tmp_path):
    adata.write_h5ad(tmp_path / "study.h5ad")
    for given in adata, tmp_path / "study.h5ad":
        np.testing.assert_array_equal(mstknn.read_study(given, **chosen).expression, adata.raw.X.T)
    found, expected = mstknn.knn_graph(adata, **chosen), mstknn.knn_graph(adata.raw.X.T)
    np.testing.assert_array_equal(found[0], expected[0])
    with pytest.raises(mstknn.InputError, match=r"no layer 'absent'.*counts"):
        mstknn.read_study(tmp_path / "study.h5ad", layer="absent")


def test_modules_are_written_into_it(adata, tmp_path):
    adata = adata[:, ::-1].copy()
    table = mstknn.add_modules(adata, layer="counts", top=120, key_added="gm")
    with mstknn.cluster(adata, layer="counts", top=120, progress=False) as run:
        expected = pd.Series(run.modules, run.row_ids).reindex(adata.var_names, fill_value=-1)
        np.testing.assert_array_equal(adata.obsm["gm_profiles"], run.module_profiles.T)
    assert adata.var["gm"].tolist() == expected.tolist()
    assert adata.var["gm_r"].notna().sum() == table["size"].sum() > 100
    adata.write_h5ad(tmp_path / "study.h5ad")


def test_a_run_by_cosine():
    study = mstknn.datasets.demo(genes=30)
    options = {"markers": "severity", "ops": "ratio", "metric": "cosine", "progress": False}
    with mstknn.cluster(study.expression, study.samples, **options) as run:
        expected = mstknn.knn_graph(run.values(range(run.n_nodes)), metric="cosine")
        np.testing.assert_array_equal(run.neighbors[:], expected[0])
        assert mstknn.markers.analyse(run, progress=False).hits.significant.any()


def test_estimators_take_the_sparse_matrix_of_a_backed_anndata(tmp_path):
    anndata = pytest.importorskip("anndata")
    cells = csr_matrix(CELLS[:60])
    anndata.AnnData(cells).write_h5ad(tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r").X
    graphs = [NeighborsTransformer().fit_transform(X).toarray() for X in (backed, cells)]
    np.testing.assert_array_equal(*graphs)
    np.testing.assert_array_equal(*(mstknn.MSTkNN().fit_predict(X) for X in (backed, cells)))
