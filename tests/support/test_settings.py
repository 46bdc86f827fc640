"""From one declaration follow the keywords, the checks, the options, the record and the command."""

import inspect
import json
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st

from mstknn import InputError
from mstknn._support import fields
from mstknn._support.groups import Output, Resources
from mstknn._support.messages import for_shell, mention
from mstknn._support.settings import Settings, takes
from mstknn.cli.commands import Command, command


@dataclass(frozen=True)
class Data(Settings):
    matrix: Any = fields.argument("The matrix.", "EXPR")


@dataclass(frozen=True, kw_only=True)
class Job(Resources, Data):
    VERB = "job"

    max_nodes: int = fields.whole(5, "At most so many.")
    alpha: float | None = fields.real(None, "A level.", -1, 1)
    tidy: bool = fields.switch("Tidy up.", True)
    ops: Any = fields.choices(("sum",), "Operators.", ("ratio", "sum"))
    where: Any = fields.texts("Conditions.", "COLUMN=VALUE")
    sets: Any = fields.data("Gene sets.", repeats=True)
    distance: Any = fields.python_only(None, "A function.")


@takes(Job)
def job(settings: Job) -> Job:
    """Do a job."""
    return settings


def parsed(words):
    seen, app = [], typer.Typer()

    def verb(settings: Job, output: Output):
        seen.append(settings)

    app.command(cls=Command)(command(verb))
    app(words, standalone_mode=False)
    return seen[0]


def test_the_fields_are_the_keywords_and_the_help():
    assert list(inspect.signature(job).parameters)[:2] == ["matrix", "threads"]
    assert "max_nodes : default 5\n    At most so many." in job.__doc__
    assert job("a.tsv", ops="sum,ratio", where="x=1") == Job("a.tsv", ops="all", where=["x=1"])


def test_an_error_names_the_parameter_for_each_reader():
    with pytest.raises(InputError, match=r"^`max_nodes` must be") as raised:
        job("a.tsv", max_nodes=0)
    assert raised.value.parameters == ["max_nodes"]
    assert for_shell(str(raised.value)).startswith("--max-nodes must be")
    assert for_shell('`tidy=False`, `ops="a b"`, `top=N`') == "--no-tidy, --ops 'a b', --top N"


@given(st.text("\\'\"`=rt0 \n$é", min_size=1))
def test_a_mention_works_as_printed_in_python_and_in_the_shell(value):
    text = mention("where", value)
    assert eval(f"dict({text.strip('`')})") == {"where": value}
    assert shlex.split(for_shell(f"{text} `top=1`")) == ["--where", value, "--top", "1"]


def test_an_option_with_one_value_cannot_be_given_twice():
    with pytest.raises(InputError, match="--max-nodes takes one value"):
        parsed(["a.tsv", "--max-nodes", "2", "--max-nodes=3"])


words = st.text("-$ ;'\"=é,x", min_size=1, max_size=5)


@given(
    matrix=words.map(Path),
    max_nodes=st.integers(1, 9).map(np.int8),
    alpha=st.none() | st.floats(-1, 1),
    tidy=st.booleans(),
    ops=st.lists(st.sampled_from(["ratio", "sum"])),
    where=st.lists(words, max_size=2),
    sets=st.none() | st.lists(words.map(Path), min_size=1, max_size=2),
)
def test_the_command_gives_the_same_settings(**options):
    settings = Job(**options)
    again = parsed(shlex.split(settings.command())[2:])
    assert again.command() == settings.command()
    assert again.as_dict() | {"matrix": again.matrix} == settings.as_dict() | {
        "matrix": settings.matrix
    }


def test_no_data_is_kept():
    settings = Job(pd.DataFrame({"fit": ["secret"]}), sets=[{"secret": []}, "b.gmt"], threads=2)
    assert "secret" not in json.dumps(settings.as_dict()) + repr(settings.recorded())
    assert settings.command() == "mstknn job FILE --sets FILE --sets b.gmt -o DIR"


def test_no_command_stands_for_a_function():
    settings = Job("a.tsv", distance=max)
    assert (settings.as_dict()["distance"], settings.command()) == ("max", None)
