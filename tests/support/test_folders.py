"""A result folder holds one whole result, and never loses a file of the user's."""

import errno
import json
import os
import signal
from pathlib import Path

import pytest

from mstknn import InputError
from mstknn._support.folders import MANIFEST, check_folder, replacing, result_files

OLD = {"report.html": "old page", "model.json": "old model", "hits.tsv": "old hits"}
NEW = {"report.html": "new page", "hits.tsv": "new hits", "tree.svg": "new tree"}


def write(folder, texts, force=False, inputs=()):
    with replacing(folder, force, inputs) as partial:
        for name, text in texts.items():
            (partial / name).write_text(text)


def result(folder):
    return {name: file.read_text() for name, file in result_files(folder).items()}


def names(folder):
    return {file.name for file in folder.iterdir()} - {MANIFEST}


def test_force_replaces_the_whole_result_and_nothing_else(tmp_path):
    write(tmp_path, OLD)
    (tmp_path / "mine.svg").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        write(tmp_path, NEW)
    assert result(tmp_path) == OLD
    write(tmp_path, NEW, force=True)
    assert result(tmp_path) == NEW
    assert names(tmp_path) == {*NEW, "mine.svg"}


@pytest.mark.parametrize("force", [False, True])
def test_every_clash_with_a_users_file_is_named(tmp_path, force):
    for name in ("hits.tsv", "Tree.SVG", "notes.txt"):
        (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=r": Tree\.SVG, hits\.tsv\. Move"):
        write(tmp_path, NEW, force)
    with pytest.raises(InputError, match=r": Tree\.SVG\. Move"):
        check_folder(tmp_path, ["tree*.svg"], force)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"] * 3


def test_a_file_that_the_user_changed_is_theirs(tmp_path):
    write(tmp_path, OLD)
    for name in ("hits.tsv", "model.json"):
        (tmp_path / name).write_text("edited")
    with pytest.raises(InputError, match=r"changed since: hits\.tsv\."):
        write(tmp_path, NEW, force=True)
    (tmp_path / "hits.tsv").rename(tmp_path / "edited.tsv")
    write(tmp_path, NEW, force=True)
    assert result(tmp_path) == NEW
    assert (tmp_path / "model.json").read_text() == "edited"


@pytest.mark.parametrize("name", [".", "model.json"])
def test_a_result_that_is_an_input_is_never_replaced(tmp_path, name):
    write(tmp_path, OLD)
    with pytest.raises(InputError, match="that this job reads"):
        write(tmp_path, NEW, force=True, inputs=[tmp_path / name])
    assert result(tmp_path) == OLD


def test_a_full_disk_leaves_the_old_result(tmp_path):
    write(tmp_path, OLD)

    def fill():
        with replacing(tmp_path, force=True) as partial:
            (partial / "hits.tsv").write_text("new hits")
            raise OSError(errno.ENOSPC, "")

    with pytest.raises(OSError, match="The disk is full"):
        fill()
    assert result(tmp_path) == OLD
    assert names(tmp_path) == set(OLD)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("steps", range(6))
def test_a_kill_leaves_the_old_result_or_the_new(tmp_path, steps):
    write(tmp_path, OLD)
    if not (child := os.fork()):
        left = iter(range(steps))

        def until_killed(move):
            def step(*paths):
                if next(left, None) is None:
                    os.kill(os.getpid(), signal.SIGKILL)
                return move(*paths)

            return step

        try:
            Path.rename, Path.replace = until_killed(Path.rename), until_killed(Path.replace)
            write(tmp_path, NEW, force=True)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == (-9 if steps < 5 else 0)
    assert result(tmp_path) == (NEW if steps else OLD)
    write(tmp_path, OLD, force=True)
    assert names(tmp_path) == set(OLD)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"format_version": 2, "files": 0}, "later release"),
        ({"files": ["hits.tsv"]}, "damaged"),
        ({"removes": ["../mine"]}, "damaged"),
    ],
)
def test_a_manifest_that_cannot_be_used_stops_readers_and_writers(tmp_path, changes, words):
    write(tmp_path, OLD)
    manifest = tmp_path / MANIFEST
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | changes))
    with pytest.raises(InputError, match=words):
        result_files(tmp_path)
    with pytest.raises(InputError, match=words):
        write(tmp_path, NEW, force=True)
    assert names(tmp_path) == set(OLD)
