"""Saved modules are preserved where they hold, and random lists are not."""

import json

import numpy as np
import pandas as pd
import pytest

import mstknn
from mstknn.modules.preservation import holds_modules, preservation
from mstknn.modules.settings import ModulesSettings
from mstknn.study.loading import load_study

STUDY = mstknn.datasets.demo(genes=200, samples=80, pairs=0)
FIRST, SECOND = STUDY.expression.iloc[:, :40], STUDY.expression.iloc[:, 40:]


@pytest.fixture(scope="module")
def found():
    return mstknn.modules.modules(FIRST, progress=False)


def checked(saved, expression=SECOND, **options):
    settings = ModulesSettings(expression, STUDY.samples, permutations=199, **options)
    return preservation(saved, load_study(settings), settings)


def test_a_module_that_is_broken_up_is_the_one_not_preserved(found):
    broken, rng = SECOND.copy(), np.random.default_rng(0)
    members = found.membership.name[found.membership.module == 3]
    broken.loc[members] = rng.permuted(broken.loc[members].to_numpy(), axis=1)
    result = checked(found, broken.iloc[::-1], markers="severity")
    assert result.table.module[~result.table.preserved].tolist() == [3]
    assert "11 of the 12 modules are preserved" in result.summary()
    leading = result.links.table.iloc[0]
    assert leading.significant
    assert set(STUDY.modules[found.membership.module.to_numpy() == leading.module]) == {0}
    assert "preservation" in result.report().tables


def test_the_statistics_equal_a_slow_count(found):
    result = checked(found)
    members = found.membership.query("module == 0")
    logs = np.log(SECOND.loc[members.name])
    r = np.corrcoef(logs)[np.triu_indices(len(logs), 1)]
    assert result.table.density[0] == pytest.approx(r.mean(), abs=0.03)
    profile = logs.T.apply(lambda row: (row - row.mean()) / row.std()).mean(axis=1)
    assert np.corrcoef(profile, result.profiles.loc[0])[0, 1] > 0.98
    slow = np.corrcoef(members.kme, logs.T.corrwith(profile))[0, 1]
    assert result.table.connectivity[0] == pytest.approx(slow, abs=0.15)


def test_random_lists_are_seldom_preserved(found):
    rng = np.random.default_rng(0)
    renamed = (SECOND.set_axis(rng.permutation(SECOND.index)) for _ in range(30))
    assert sum(checked(found, other).table.preserved.any() for other in renamed) <= 4


def test_a_folder_a_store_and_a_result_agree(found, tmp_path):
    found.write(tmp_path / "found")
    with mstknn.cluster(FIRST, out=tmp_path / "run.h5", progress=False) as run:
        tables = [checked(run).table]
    for saved in tmp_path / "found", tmp_path / "run.h5":
        assert holds_modules(saved)
        tables.append(checked(saved).table)
    for table in tables:
        pd.testing.assert_frame_equal(table, checked(found).table, atol=1e-3, check_dtype=False)
    assert not holds_modules(tmp_path)


@pytest.mark.parametrize("annotated", [False, True])
def test_the_probes_of_one_gene_preserve_no_module(annotated):
    rng, ids = np.random.default_rng(0), [f"P{row}" for row in range(600)]
    genes = pd.DataFrame({"id": ids, "symbol": [f"G{row // 2}" for row in range(600)]})
    options = {"scale": "log2", "annotation": genes if annotated else None, "progress": False}

    def study(name, strength):
        X = rng.normal(size=(300, 50))
        X[:60] += strength * rng.normal(size=(3, 50)).repeat(20, axis=0)
        X = X.repeat(2, axis=0) + (0.8 if annotated else 0.3) * rng.normal(size=(600, 50))
        return pd.DataFrame(X, ids, [f"{name}{column}" for column in range(50)])

    saved = mstknn.modules.modules(study("A", 1.5), **options)
    for strength, preserved in (0, 0), (1.5, 3):
        result = mstknn.markers.validate(saved, study("B", strength), permutations=99, **options)
        assert result.table.preserved.sum() == preserved


def test_the_samples_that_formed_them_are_no_test(found):
    result = checked(found, STUDY.expression)
    assert result.table.p.isna().all()
    assert "40 of these samples also chose the modules" in result.summary()


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("modules.json", json.dumps({"format": 2}), "later format"),
        ("modules.json", "[", "damaged"),
        ("module-members.tsv", "name\tmodule\tkme\tid\na\t0\t\ta\n", "damaged"),
        ("module-members.tsv", "name\tmodule\tkme\tid\na\t0\t1\ta\n", "3 members of no saved"),
    ],
)
def test_a_folder_that_cannot_serve_is_refused(found, tmp_path, file, text, message):
    (found.write(tmp_path / "found").parent / file).write_text(text)
    with pytest.raises(mstknn.InputError, match=message):
        checked(tmp_path / "found")
