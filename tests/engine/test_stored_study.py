"""What a store keeps of its study: scale, design, origin and the samples left out."""

import gzip
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import generated
import mstknn
from mstknn.compare import adjusted_rand

DATA = Path(__file__).parents[1] / "data"


def batched(seed=0):
    """Log2 values of three modules, under a batch effect that is stronger than they are."""
    rng = np.random.default_rng(seed)
    truth, batch = np.arange(60) // 20, np.arange(48) % 3
    logs = rng.normal(size=(3, 48))[truth] + 0.4 * rng.normal(size=(60, 48))
    logs += 2 * rng.normal(size=(60, 3))[:, batch] + rng.uniform(8, 12, (60, 1))
    ids = pd.Index([f"s{number}" for number in range(48)], name="sample")
    columns = {"batch": np.array(list("abc"))[batch], "age": rng.uniform(20, 80, 48)}
    samples = pd.DataFrame(columns | {"secret": rng.normal(size=48)}, ids)
    return pd.DataFrame(logs, [f"g{row}" for row in range(60)], ids), samples, truth


def test_a_store_of_release_0_3_0_opens_whole(tmp_path, mstknn_command):
    """It has 16 generated probes in two modules, their ratios, two markers and an annotation."""
    path = tmp_path / "old.h5"
    path.write_bytes(gzip.decompress((DATA / "store-0.3.0.h5.gz").read_bytes()))
    with h5py.File(path) as file, mstknn.open(path) as run:
        assert file.attrs["mstknn_version"] == "0.3.0"
        for name, found in {
            "labels": run.labels,
            "graph/neighbors": run.neighbors[:],
            "forest/distance": run.forest["distance"],
            "input/matrix": run.values(range(16)),
            "input/survival": run.survival.T,
            "modules/labels": run.modules,
            "modules/correlations": run.module_correlations,
            "modules/profiles": run.module_profiles,
            "modules/sizes": run.module_table()["size"],
            "modules/stability": run.module_table()["stability"],
        }.items():
            np.testing.assert_array_equal(found, file[name][:], name)
        assert run.module("GENE10")["name"][0] == "GENE10.10_at"
        assert run.command().startswith("mstknn cluster expression.tsv --samples samples.tsv")

        study = run.study()
        assert (study.scale, study.left_out, study.why_circular()) == ("linear", {}, None)
        assert (study.ids[3], study.feature_genes[3]) == ("3_at", ("GENE3",))
        assert study.outcomes["group"].classes == ("control", "case")
        with run.recut() as same:
            generated.assert_same_run(same, run)
            np.testing.assert_array_equal(same.modules, run.modules)
        with run.recut(modules=2) as merged:
            assert merged.n_modules == 2
    assert "every checksum matches" in mstknn_command("info", path, "--verify")[1]
    assert mstknn_command("report", path, "-o", tmp_path / "report")[0] == 0
    assert mstknn_command("export", path, "--module", 1, "-o", tmp_path / "one.graphml")[0] == 0


def test_a_store_gives_back_its_study_and_says_who_was_left_out(tmp_path, mstknn_command, caplog):
    logs, samples, _ = batched()
    samples.loc[["s3", "s4"], "age"] = np.nan
    (chosen := tmp_path / "chosen.txt").write_text("\n".join(logs.index[:30]))
    options = {"markers": "age", "where": "sample!=s9", "features": chosen, "scale": "log2"}
    mstknn.cluster(logs, samples, out=tmp_path / "run.h5", **options).close()
    assert "report can test them afterwards" in caplog.text
    loaded = mstknn.io.load(logs, samples, **options)
    origin = replace(loaded.origin, fingerprints=loaded.choosers()["fingerprints"])
    with mstknn.open(tmp_path / "run.h5") as run, run.recut(min_size=5) as again:
        for study in run.study(), again.study():
            assert study.left_out == {"not sample!=s9": ["s9"], "no age": ["s3", "s4"]}
            assert (study.scale, study.origin) == ("log2", origin)
            assert study.why_circular("age") == loaded.why_circular("age") is not None
            np.testing.assert_array_equal(study.X, loaded.X)
    printed = mstknn_command("info", tmp_path / "run.h5")[1]
    assert "Left out  3 samples: not sample!=s9, 1 (s9); no age, 2 (s3, s4)\n" in printed


@pytest.mark.parametrize("design", [{"adjust": "batch,age"}, {"cohort": "batch"}])
def test_a_batch_is_taken_out_of_the_graph_and_the_modules(design):
    logs, samples, truth = batched()

    def alike(run):
        return (truth[run.neighbors[:]] == truth[:, None]).mean()

    with mstknn.cluster(logs, samples) as plain, mstknn.cluster(logs, samples, **design) as run:
        assert alike(plain) < 0.9
        assert alike(run) == 1
        assert adjusted_rand(run.modules, truth) == 1
        loaded = run.study()
        assert "secret" not in loaded.samples
        assert list(loaded.samples["batch"]) == list(samples["batch"])
        np.testing.assert_allclose(loaded.adjusted().X, loaded.X)
        assert next(iter(design)) in run.command()


def test_ratios_are_adjusted_as_least_squares_on_their_logs_would():
    logs, samples, _ = batched()
    columns = np.c_[pd.get_dummies(samples["batch"]).to_numpy(float), samples["age"]]
    ratio = (logs.iloc[0] - logs.iloc[25]).to_numpy()
    expected = ratio - columns @ np.linalg.lstsq(columns, ratio)[0] + ratio.mean()
    with mstknn.cluster(2**logs, samples, adjust=["batch", "age"], ops="ratio", modules=0) as run:
        np.testing.assert_allclose(np.log2(run.values("g0/g25")), expected, atol=1e-9)
        assert run.study().scale == "linear"


@pytest.mark.parametrize("options", ["", "--adjust batch", "--cohort batch --ops ratio"])
def test_a_store_and_the_verb_give_the_same_module_tables(options, tmp_path, mstknn_command):
    logs, samples, _ = batched()
    (2**logs).to_csv(tmp_path / "x.csv")
    samples.to_csv(tmp_path / "s.csv")
    study = [tmp_path / "x.csv", "--samples", tmp_path / "s.csv", *options.split()]
    assert mstknn_command("modules", *study, "-o", tmp_path / "verb")[0] == 0
    assert mstknn_command("cluster", *study, "-o", tmp_path / "run.h5")[0] == 0
    assert mstknn_command("report", tmp_path / "run.h5", "-o", tmp_path / "store")[0] == 0
    for name in "modules.tsv", "module-members.tsv", "module-profiles.tsv":
        verb, store = (pd.read_table(tmp_path / folder / name) for folder in ("verb", "store"))
        pd.testing.assert_frame_equal(store, verb, atol=1e-4)
