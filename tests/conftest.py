"""What all tests share: the real data, where it is present, and repeatable property tests."""

import doctest
import inspect
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import mstknn
from mstknn import cli

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real studies, which are not ours to distribute."""
    beside_checkout = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("MSTKNN_DATA") or beside_checkout)
    if not folder.is_dir():
        pytest.skip(f"the real data is not at {folder}; set MSTKNN_DATA")
    return folder


@pytest.fixture
def mstknn_command(monkeypatch, capsys):
    """Runs a command in this process, and returns its status, output and error output."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["mstknn", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        return stopped.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def examples(tmp_path, monkeypatch, capsys, mstknn_command):
    """Runs a page's `python` and `sh` blocks, or the first few, in a new working folder.

    `page#Heading` takes one section. `options` override those of each command.
    Blocks that need the real data are left out.
    """
    monkeypatch.chdir(tmp_path)

    def run(page, *options, blocks=None):
        page, _, heading = page.partition("#")
        text = (Path(__file__).parents[1] / page).read_text().replace("\\\n", "")
        if heading:
            text = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
        ran = SimpleNamespace(names={}, printed="", notes="")
        for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL)[:blocks]:
            if language == "python":
                exec(code, ran.names)
                ran.printed += capsys.readouterr().out
            elif "$MSTKNN_DATA" not in code:
                for line in re.findall(r"^mstknn (.*)", code, re.MULTILINE):
                    for option in filter(re.compile("--").match, map(str, options)):
                        line = re.sub(rf"{option} \S+", "", line)
                    status, printed, notes = mstknn_command(*shlex.split(line, True), *options)
                    assert status == 0, notes
                    ran.printed, ran.notes = ran.printed + printed, ran.notes + notes
        return ran

    return run


@pytest.fixture(scope="session")
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("chromium is not on the PATH")
    if "san.so" in os.environ.get("LD_PRELOAD", ""):
        pytest.skip("chromium hangs under a sanitizer")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


@pytest.fixture
def tab(chromium):
    """A browser's page. The test fails if it logs an error, opens a dialog or asks another host."""
    problems = []
    page = chromium.new_page(viewport={"width": 1280, "height": 900})
    page.set_default_timeout(20_000)
    page.on("console", lambda said: said.type == "error" and problems.append(said.text))
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    elsewhere = re.compile(r"^https?://(?!127\.0\.0\.1[:/]|localhost[:/])")
    page.route(elsewhere, lambda route: (problems.append(route.request.url), route.abort()))
    yield page
    page.context.close()
    assert not problems


@pytest.fixture
def run_examples(tmp_path, monkeypatch):
    """Runs the examples in a docstring, in a new working folder, with `mstknn` imported."""
    monkeypatch.chdir(tmp_path)

    def run(documented):
        name, text = documented.__qualname__, inspect.getdoc(documented)
        test = doctest.DocTestParser().get_doctest(text, {"mstknn": mstknn}, name, None, 0)
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        report = []
        failed, tried = doctest.DocTestRunner(optionflags=flags).run(test, out=report.append)
        assert tried, f"{name} has no example"
        assert not failed, "".join(report)

    return run
