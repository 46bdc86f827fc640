"""Joining cohorts: genes, scales, sample tables, and samples that occur twice."""

import ast
import re

import numpy as np
import pandas as pd
import pytest

import mstknn
from mstknn import InputError, read_study
from mstknn.io import load
from mstknn.joining.join import join
from mstknn.selection.settings import SelectSettings
from mstknn.study.loading import load_study

GENES = [f"G{number:03}" for number in range(200)]
LEVELS = np.random.default_rng(0).uniform(5, 12, (200, 1))


def cohort(name, seed, count=12):
    """Log2 values."""
    noise = np.random.default_rng(seed).normal(size=(200, count))
    return pd.DataFrame(LEVELS + noise, GENES, [f"{name}{number}" for number in range(count)])


def less_median(values):
    return values.to_numpy() - np.median(values)


def remedy(*arguments, **options):
    """The refusal's first option and its `where`, as keywords."""
    with pytest.raises(InputError, match="occur twice") as refusal:
        join(*arguments, **options)
    named = re.findall(r"`(prefix|where)=(.+?)`", str(refusal.value))
    return {name: ast.literal_eval(value) for name, value in named}


def test_any_units_and_bases_come_to_one_scale():
    logs = [cohort(name, seed) for seed, name in enumerate("abcd")]
    joined = join([logs[0], 1000 * 2 ** logs[1], logs[2] / np.log2(10), logs[3] / np.log2(np.e)])
    for values in logs:
        part = joined.expression[values.columns]
        np.testing.assert_allclose(less_median(part), less_median(values), atol=1e-9)
        assert np.median(part) == pytest.approx(np.median(joined.expression))
    assert joined.cohorts["factor"].round(2).tolist() == [1, 1, 3.32, 1.44]
    assert load(joined).scale.is_log


def test_a_stated_scale_beats_the_spread():
    narrow = cohort("b", 1) / 3
    joined = join([cohort("a", 0), narrow], scale=["none", "log2"])
    np.testing.assert_allclose(less_median(joined.expression[narrow.columns]), less_median(narrow))


def test_log_ratios_beside_intensities_still_read_as_logs():
    assert load(join([cohort("a", 0), cohort("b", 1) - LEVELS])).scale.is_log


@pytest.mark.parametrize("by_position", [False, True])
def test_genes_are_matched_across_platforms_and_losses_are_named(by_position):
    array, symbols, entrez = cohort("a", 0), cohort("b", 1), cohort("c", 2)
    probes = pd.DataFrame(
        {"probe": [f"{n}_at" for n in range(202)], "symbol": [*GENES, "G007", ""]}
    )
    probes["entrez"] = [*range(1000, 1200), 1007, None]
    measured = pd.concat([array, array.loc[["G007"]] - 3, array[:1] + 1]).set_axis(probes["probe"])
    symbols.iloc[5, 0] = np.nan
    third = entrez.set_axis(list(map(str, range(1000, 1200)))) if by_position else entrez
    joined = join(
        [symbols.rename(str.lower)[::-1], measured, third[1:]],
        annotation=[None, probes, "none"] if by_position else probes,
        names="symbols,array,entrez",
    )
    shared = [gene for gene in GENES if gene not in ("G000", "G005")]
    assert list(joined.expression.index) == shared
    for values in array, symbols, entrez:
        part = joined.expression[values.columns]
        np.testing.assert_allclose(less_median(part), less_median(values.loc[shared]), atol=1e-9)
    lost = joined.lost.set_index("id")["reason"]
    assert lost[["g005", "200_at", "201_at", "0_at"]].tolist() == [
        "with missing values",
        "for a gene that has another row",
        "with no gene",
        "for a gene that another cohort lacks",
    ]
    assert "array: 12 samples" in joined.summary()


def test_the_folder_reads_back_as_the_study(tmp_path):
    a, b = cohort("a", 0), cohort("b", 1)
    a.to_csv(tmp_path / "early_expr.csv")
    b.T.to_csv(tmp_path / "late.tsv.gz", sep="\t")
    tables = [
        pd.DataFrame({"ER": ["+", "-"] * 6, "note": "=1+1", "cohort": "x"}, a.columns),
        pd.DataFrame({"er": ["-", "+"] * 6, "age": range(-2, 10)}, b.columns)[::-1],
    ]
    files, out = [tmp_path / "early_expr.csv", tmp_path / "late.tsv.gz"], tmp_path / "joined"
    joined = join(files, tables, out=out)
    read = read_study(out / "expression.tsv", out / "samples.tsv")
    np.testing.assert_allclose(read.expression, joined.expression, rtol=1e-6)
    assert read.samples["cohort"].tolist() == ["early"] * 12 + ["late"] * 12
    assert read.samples["ER"].tolist() == ["+", "-"] * 6 + ["-", "+"] * 6
    assert read.samples.loc["a0", ["note", "former_cohort"]].tolist() == ["=1+1", "x"]
    assert read.samples.loc["b0", "age"] == -2
    assert "\t=" not in (out / "samples.tsv").read_text()
    with pytest.raises(InputError, match="exists already"):
        join(files, tables, out=out)


def test_equal_ids_are_refused_and_both_remedies_work():
    a, b = cohort("s", 0), cohort("t", 1).rename(columns={"t0": "S3"})
    options = remedy([a, b], names="a,b")
    assert options == {"prefix": True, "where": "sample!=b_S3"}
    assert len(join([a, b], names="a,b", **options).samples) == 23
    assert len(join([a, b], names="a,b", prefix=True).samples) == 24


@pytest.mark.parametrize("seed", range(5))
def test_samples_that_recur_under_other_ids_are_refused(seed):
    a, b = cohort("a", seed, 30), cohort("b", seed + 10, 30)
    assert len(join([a, b]).samples) == 60
    b[["b3", "b7"]] = a[["a1", "a2"]] + np.random.default_rng(9).normal(0, 0.2, (200, 2))
    options = remedy([a, 2**b])
    assert options == {"where": "sample!=b3,b7"}
    assert len(join([a, 2**b], **options).samples) == 58
    assert len(join([a, 2**b], independent=True).samples) == 60


def test_an_exact_copy_is_refused_however_few_the_genes():
    a, b = cohort("a", 0)[:9], cohort("b", 1)[:9]
    assert remedy([a.assign(a5=a["a1"]), b.assign(b2=a["a0"])]) == {"where": "sample!=a5,b2"}


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        (cohort("b", 1).add_suffix("_at", axis=0), {}, "share too few genes.*`annotation`"),
        (cohort("b", 1).to_numpy(), {}, "have no ids"),
        (cohort("b", 1), {"samples": ["one.tsv"]}, "2 matrices, and 1 of `samples`"),
        (cohort("b", 1), {"names": "x,X"}, "one name"),
        (cohort("b", 1), {"where": "cohort=cohort1"}, "Only 0 samples of cohort2"),
    ],
)
def test_mistakes_are_named(second, options, message):
    with pytest.raises(InputError, match=message):
        join([cohort("a", 0), second], **options)


def test_tumours_that_two_published_cohorts_share(data):
    names = "nki150", "vantveer97"
    files = [data / f"breast/{name}_expr.tsv.gz" for name in names]
    options = remedy(files)
    assert 38 <= options["where"].count(",") + 1 < 55
    assert join(files, **options).cohorts["samples"]["nki150"] == 150


def test_the_command_prints_a_remedy_that_works(tmp_path, mstknn_command):
    a, b = cohort("a", 0), cohort("b", 1)
    a.to_csv(tmp_path / "a.csv")
    (2 ** b.assign(b4=a["a2"])).to_csv(tmp_path / "b.csv")
    command = "join", tmp_path / "a.csv", tmp_path / "b.csv", "-o", tmp_path / "joined"
    status, _, error = mstknn_command(*command)
    assert (status, "--where 'sample!=b4'" in error) == (2, True)
    assert not (tmp_path / "joined").exists()
    status, printed, _ = mstknn_command(*command, "--where", "sample!=b4")
    assert (status, "Joined 23 samples on the 200 genes" in printed) == (0, True)
    assert len(pd.read_table(tmp_path / "joined/samples.tsv")) == 23


def on_two_platforms(cases):
    """Noise in two cohorts of 30, which hold that many cases and have their own gene levels."""
    levels = np.random.default_rng(9).normal(size=(200, 1))
    matrices = [cohort("a", 1, 30) + levels, cohort("b", 2, 30) - levels]
    tables = [
        pd.DataFrame({"ill": np.where(np.arange(30) < count, "yes", "no")}, matrix.columns)
        for matrix, count in zip(matrices, cases, strict=True)
    ]
    return join(matrices, tables, names="a,b", scale="log2")


def test_a_joined_study_is_analysed_within_its_cohorts_unasked(tmp_path):
    joined = on_two_platforms([5, 25])
    joined.write(tmp_path / "out")
    files = tmp_path / "out/expression.tsv", tmp_path / "out/samples.tsv"
    options = {"markers": "ill", "ops": "none", "permutations": 199, "progress": False}
    hits = mstknn.screen(*files, **options)
    pd.testing.assert_frame_equal(hits, mstknn.screen(*files, cohort="cohort", **options))
    assert not hits["significant"].any()
    assert mstknn.screen(joined, cohort="none", **options)["significant"].any()
    assert "i2" not in mstknn.screen(joined, where="cohort=a", **options)
    assert mstknn.modules.modules(joined, progress=False).table.empty

    unjoined = joined.samples[["ill", "cohort"]]  # A user's own column may mean anything.
    assert "i2" not in mstknn.screen(joined.expression, unjoined, **options)


def test_a_verb_that_cannot_take_cohorts_out_refuses_uneven_ones():
    options = {"label": "ill", "case": "yes", "progress": False}
    with pytest.raises(InputError, match=r'17% to 83% of cases.*`where="cohort=a"`'):
        mstknn.markers.select(on_two_platforms([5, 25]), **options)
    settings = SelectSettings(on_two_platforms([14, 16]), **options)
    assert load_study(settings).design.cohort_names == ("a", "b")
