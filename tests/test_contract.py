"""Every analysis has one shape: its settings, its result, its folder and its command."""

import ast
import dataclasses
import inspect
import json
import re
import shlex
import subprocess
import sys
from collections import Counter
from contextlib import chdir
from fnmatch import fnmatch
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import mstknn
from mstknn._support.folders import PAGE, result_files
from mstknn._support.messages import mentioned
from mstknn._support.settings import Settings
from mstknn.cli import VERBS
from mstknn.pages import page
from mstknn.pages.result import Result
from mstknn.pages.verdict import Status, Verdict

STUDY = {"expression": "study.tsv", "samples": "samples.tsv"}
CLASSES = STUDY | {"label": "group", "case": "case", "transform": "log2"}
SETS = {"gene_sets": "sets.gmt", "background": "study.tsv"}
CALLS = {
    "modules": ("modules:modules", STUDY | {"markers": "severity", "permutations": 39}),
    "report": ("markers:analyse", {"run": "run.h5", "permutations": 39}),
    "screen": ("screen", STUDY | {"markers": "severity", "permutations": 39}),
    "select": ("markers:select", CLASSES),
    "validate": (
        "markers:validate",
        STUDY | {"pairs": "pairs.tsv", "marker": "severity", "independent": True},
    ),
    "compare": ("compare:compare", {"expression": "study.tsv", "methods": "classic"}),
    "signature": ("signatures:signature", CLASSES | {"method": "srda", "repeats": 2}),
    "predict": ("signatures:predict", {"model": "model", "expression": "study.tsv"}),
    "enrich": ("enrichment:enrich", SETS | {"genes": "list.txt"}),
    "integrate": ("enrichment:integrate", SETS | {"studies": ["list.txt", "other.txt"]}),
    "discriminant": (
        "discriminant:discriminant",
        CLASSES | {"gene_sets": "sets.gmt", "signature": "list.txt", "permutations": 39},
    ),
    "subnetworks": (
        "subnetworks:subnetworks",
        CLASSES | {"network": "edges.tsv", "max_markers": 2, "baselines": "genes", "folds": 3},
    ),
    "subpathways": (
        "subpathways:subpathways",
        {"data": "changes.tsv", "pathways": "edges.tsv", "permutations": 99},
    ),
}
FLAG = re.compile(r"(?<![\w'-])--[a-z]")


def function(verb):
    package, _, name = CALLS[verb][0].rpartition(":")
    return resolve_name(f"mstknn.{package}:{name}" if package else f"mstknn:{name}")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    study, rng = mstknn.datasets.demo(genes=80, samples=24, pairs=2), np.random.default_rng(0)
    genes = study.expression.index
    with chdir(folder := tmp_path_factory.mktemp("inputs")):
        study.expression.to_csv("study.tsv", sep="\t")
        study.samples.to_csv("samples.tsv", sep="\t")
        sets = [[f"set{n}", "", *own] for n, own in genes.groupby(study.modules).items()]
        Path("sets.gmt").write_text("\n".join(map("\t".join, sets)))
        for name in "list.txt", "other.txt":
            Path(name).write_text("\n".join(genes[study.modules == 0]))
        pd.DataFrame({"name": map("/".join, study.pairs)}).to_csv("pairs.tsv", index=False)
        edges = pd.DataFrame(rng.choice(genes, (200, 2)), columns=["source", "target"])
        edges.assign(sign=1).to_csv("edges.tsv", sep="\t", index=False)
        pd.DataFrame({"log2fc": rng.normal(size=80)}, genes).to_csv("changes.tsv", sep="\t")
        mstknn.cluster(**STUDY, markers="severity", ops="ratio", top=20, out="run.h5").close()
        function("signature")(**CALLS["signature"][1]).write("model")
    return folder


def test_every_analysis_is_held_to_the_contract():
    homes = {verb: home for verbs in VERBS.values() for verb, home in verbs.items()}
    assert {verb for verb, home in homes.items() if not isinstance(home, str)} <= set(CALLS)


@pytest.mark.parametrize("verb", CALLS)
def test_the_contract(verb, inputs, tmp_path, monkeypatch, mstknn_command):
    monkeypatch.chdir(inputs)
    call, declared = function(verb), function(verb).settings
    names = [field.name for field in dataclasses.fields(declared)]
    assert issubclass(declared, Settings)
    assert verb == declared.VERB
    assert set(inspect.signature(call).parameters) == set(names)
    assert not {"random_state", "n_jobs"} & set(names)

    result = call(**CALLS[verb][1])
    if verb == "screen":
        result = mstknn.markers.MarkerAnalysis.of_screen(result)
    assert isinstance(result, Result)
    assert isinstance(result.table, pd.DataFrame)
    assert isinstance(result.settings, declared)
    assert json.loads(json.dumps(result.settings.as_dict())).keys() <= set(names)
    assert "<table" in result._repr_html_()
    axes = Figure().subplots()
    assert result.plot(axes) is axes
    assert axes.has_data() or axes.texts

    report = result.report()
    parts = [part for section in report.sections for part in section.parts]
    assert sum(part.main for part in parts if isinstance(part, page.Figure)) == 1
    shown = [part for part in parts if isinstance(part, page.Table) and part.rows]
    assert [part.caption for part in shown if not isinstance(part.columns, dict)] == []
    assert not FLAG.search(result.summary())
    assert result.write(tmp_path / "python") == tmp_path / "python" / PAGE
    written = result_files(tmp_path / "python")
    assert [n for n in written if not any(fnmatch(n, p) for p in (PAGE, *declared.WRITES))] == []
    if verb == "select":  # Its command writes a list, and no folder.
        return

    command = shlex.split(result.settings.command(str(tmp_path / "shell")))[1:]
    status, printed, errors = mstknn_command(*command)
    assert status == 0, errors
    assert not mentioned(printed + (tmp_path / "shell" / PAGE).read_text().split("<script>")[0])
    again = result_files(tmp_path / "shell")
    assert again.keys() == written.keys()
    for name in (name for name in written if name.endswith(".tsv")):
        tables = (pd.read_table(files[name]) for files in (written, again))
        pd.testing.assert_frame_equal(*(t.filter(regex="^(?!seconds|peak)") for t in tables))

    # With no input there, only a check before the work can be what refuses.
    monkeypatch.chdir(tmp_path)
    again[name].write_text("mine")
    status, _, errors = mstknn_command(*command, "--force")
    assert (status, f"changed since: {name}." in errors) == (2, True), errors


# The verbs that read a matrix, and their options beside it. A report's is that of its run.
TWO = {"label": "group", "case": "case"}
SHUFFLED = {"permutations": 39}
ON_A_MATRIX = {
    "modules": {"markers": "group", **SHUFFLED},
    "report": {"markers": "group", **SHUFFLED},
    "screen": {"markers": "group", "folds": 2, **SHUFFLED},
    "select": TWO,
    "validate": {"pairs": "pairs.tsv", "marker": "group", "independent": True},
    "compare": {"methods": "classic"},
    "signature": TWO | {"method": "pairs"},
    "predict": {"model": "model", "label": "group", "recalibrate": True, "independent": True},
    "discriminant": CALLS["discriminant"][1] | {"transform": None},
    "subnetworks": CALLS["subnetworks"][1] | {"transform": None},
    "subpathways": TWO | {"pathways": "edges.tsv", "min_fold": 0.1, "permutations": 99},
}
TESTING = [verb for verb in ON_A_MATRIX if verb != "compare"]


def analysed(verb, expression, samples, **options):
    options = {
        name: value for name, value in ON_A_MATRIX[verb].items() if name not in STUDY
    } | options
    if verb == "report":
        chosen = {"features": options.pop("features", None)}
        with mstknn.cluster(expression, ops="ratio", progress=False, **chosen) as run:
            return function(verb)(run, samples=samples, **options)
    matrix = {"data" if verb == "subpathways" else "expression": expression}
    result = function(verb)(**matrix, samples=samples, **options)
    return mstknn.markers.MarkerAnalysis.of_screen(result) if verb == "screen" else result


def statuses(result):
    return {finding.status for finding in result.findings() if isinstance(finding, Verdict)}


def small_study():
    return (pd.read_table(name, index_col=0) for name in STUDY.values())


def test_every_verb_on_a_matrix_is_held_to_the_rules():
    assert set(CALLS) - set(ON_A_MATRIX) == {"enrich", "integrate"}


@pytest.mark.parametrize("verb", ON_A_MATRIX)
def test_a_change_of_units_changes_nothing(verb, inputs, monkeypatch):
    monkeypatch.chdir(inputs)
    expression, samples = small_study()
    tables = (analysed(verb, expression * unit, samples).table for unit in (1, 2**-11))
    # A threshold is in the units of the values, and a linear model's scores are shifted by them.
    tables = (table.filter(regex="^(?!seconds|peak|threshold|cut|score)") for table in tables)
    pd.testing.assert_frame_equal(*tables, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("verb", TESTING)
def test_rows_that_the_same_samples_chose_give_no_p_and_no_accuracy(
    verb, inputs, monkeypatch, tmp_path
):
    monkeypatch.chdir(inputs)
    expression, samples = small_study()
    samples["group"] = np.random.default_rng(0).permutation(samples["group"])
    analysed("screen", expression, samples).write(tmp_path / "chosen")
    options = {"features": tmp_path / "chosen/features.txt"}
    if verb == "validate":
        options = {"pairs": tmp_path / "chosen", "independent": False}
    if verb == "predict":
        options = {"independent": False}
    renamed = expression.add_prefix("again "), samples.rename(index="again {}".format)
    for study in (expression, samples), renamed:
        if verb == "subpathways":  # It has nothing to show but its test.
            with pytest.raises(mstknn.InputError, match="also chose the features"):
                analysed(verb, *study, **options)
        else:
            assert statuses(analysed(verb, *study, **options)) == {Status.UNTESTED}


@pytest.mark.parametrize("verb", TESTING)
def test_repeated_samples_need_their_subject_and_then_hold_the_level(verb, inputs, monkeypatch):
    monkeypatch.chdir(inputs)
    expression, _ = small_study()
    patients, alarms = np.arange(48) // 4, 0
    samples = pd.DataFrame({"patient": patients}, [f"visit {number}" for number in range(48)])
    for seed in range(8):
        rng = np.random.default_rng(seed)
        values = expression.to_numpy()[:, rng.permutation(24)[patients]]
        values = pd.DataFrame(
            values * rng.lognormal(0, 0.05, values.shape), expression.index, samples.index
        )
        samples["group"] = rng.permutation(["case", "control"] * 6)[patients]
        try:
            alarms += Status.FOUND in statuses(analysed(verb, values, samples, subject="patient"))
        except mstknn.InputError as error:
            assert (verb, "pass the filter" in str(error)) == ("select", True)  # noqa: PT017
    assert alarms <= 2
    with pytest.raises(mstknn.InputError, match='subject="patient"'):
        analysed(verb, values, samples)


def test_help_loads_no_heavy_library():
    code = (
        "import sys, mstknn.cli; mstknn.cli.make_app();"
        "print(*{'numpy', 'pandas', 'h5py', 'scipy', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_only_the_command_line_spells_options_as_flags():
    package, flags = Path(mstknn.__file__).parent, []
    for file in set(package.rglob("*.py")) - set(package.glob("cli/*.py")):
        tree = ast.parse(file.read_text())
        docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in ast.walk(tree):
            is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
            if is_text and id(node) not in docstrings and FLAG.search(node.value):
                flags.append(f"{file.name}: {node.value}")
    assert flags == []


def test_no_two_public_classes_share_a_name():
    packages = [mstknn, *filter(inspect.ismodule, (getattr(mstknn, n) for n in mstknn.__all__))]
    public = (getattr(package, name) for package in packages for name in package.__all__)
    names = Counter(value.__name__ for value in set(filter(inspect.isclass, public)))
    assert max(names.values()) == 1
