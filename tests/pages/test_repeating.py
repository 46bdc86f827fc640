"""From a call's arguments to its record, and from that to a command."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd

from mstknn._analysis.recording import recorded
from mstknn.pages.repeating import commands


def call(matrix, samples=None, *, grids=("2x5", "5x5"), signature=True, threads=None, **options):
    return recorded(locals())


def test_a_command_has_what_differs_from_the_defaults_and_survives_the_shell():
    given = {"where": ("x=$y", "z"), "case": [1, 2], "top": np.int8(0), "on": True, "off": False}
    settings = call(Path("a b;c"), grids=["2x5", "5x5"], signature=False, threads=2, **given)
    expected = "--no-signature --where x=$y --where z --case 1,2 --top 0 --on -o DIR"
    (line,) = commands("v", settings, call)
    assert shlex.split(line) == ["mstknn", "v", "a b;c", *expected.split()]


def test_no_data_is_kept():
    table = pd.DataFrame({"fit": ["secret"]})
    settings = call([["secret"]], table, features=["secret"], gene_sets=[{"secret": []}, "b.gmt"])
    assert "secret" not in json.dumps(settings)
    assert commands("v", settings, call) == [
        "mstknn v FILE --samples FILE --features FILE --gene-sets FILE --gene-sets b.gmt -o DIR"
    ]


def test_no_command_stands_for_a_function():
    settings = call("a.tsv", distance=max)
    assert (settings["distance"], commands("v", settings, call)) == ("max", [])
