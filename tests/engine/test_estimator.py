import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

import generated
import mstknn
import reference


def test_labels_line_up_with_the_rows():
    values = generated.matrix(generated.dead_rows, 400, 10)
    forest = reference.forest(*reference.graph(values, 4, "pearson", signed=True))
    model = mstknn.MSTkNN(metric="pearson", signed=True, q=4, min_size=6)
    np.testing.assert_array_equal(
        model.fit_predict(values), reference.labels(400, forest, min_size=6)
    )
    assert model.n_clusters_ == len(set(model.labels_) - {-1})


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks_fail_only_for_want_of_a_third_column():
    results = check_estimator(mstknn.MSTkNN(), on_fail=None)
    failures = [result["exception"] for result in results if result["status"] == "failed"]
    for failure in failures:
        assert "with 2 feature(s)" in f"{failure} {failure.__cause__}"
    assert sum(result["status"] == "passed" for result in results) >= 30


def test_masks_and_anndata_are_read_as_knn_graph_reads_them():
    values = generated.matrix(generated.gaussian, 60, 6)
    masked = np.ma.masked_greater(values, 1.8)
    np.testing.assert_array_equal(mstknn.MSTkNN().fit_predict(masked) < 0, masked.mask.any(axis=1))
    cells = pytest.importorskip("anndata").AnnData(values.T)
    np.testing.assert_array_equal(
        mstknn.MSTkNN().fit_predict(cells), mstknn.MSTkNN().fit_predict(values)
    )
