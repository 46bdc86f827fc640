"""Remake the manual's pictures, which are the product's own figures of generated studies.

Run `python docs/make_pictures.py`. The picture of a whole page needs Chromium on the PATH.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import sync_playwright

import mstknn
from mstknn.datasets import demo

PICTURES = Path(__file__).with_name("pictures")
SOURCES = {
    "module.svg": "modules/module-9.svg",
    "module-markers.svg": "modules/modules-markers.svg",
    "pair.svg": "pairs/severity-pair.svg",
    "chance.svg": "pairs/severity-null.svg",
    "rules.svg": "model/pairs.svg",
    "scores.svg": "model/scores.svg",
    "poor-sample.svg": "poor/modules-samples.svg",
    "cohorts.svg": "cohorts/severity-cohorts.svg",
}


def analyse(work: Path) -> None:
    """Write the results that SOURCES names into folders of `work`."""
    study = demo()
    expression, samples = study.expression, study.samples
    mstknn.modules.modules(expression, samples, markers="severity").write(work / "modules")
    hits = mstknn.screen(expression, samples=samples, markers="severity")
    mstknn.markers.report(hits).write(work / "pairs")
    model = mstknn.signatures.signature(
        expression, samples, label="group", case="case", method="pairs"
    )
    model.write(work / "model")

    noise = np.random.default_rng(0).lognormal(sigma=1.5, size=len(expression))
    poor = expression.assign(S07=expression["S07"] * noise)
    mstknn.modules.modules(poor, samples).write(work / "poor")

    larger = demo(genes=60, samples=90)
    cohorts = larger.samples.assign(cohort=["north", "south", "west"] * 30)
    hits = mstknn.screen(larger.expression, samples=cohorts, markers="severity", cohort="cohort")
    mstknn.markers.report(hits).write(work / "cohorts")


def photograph(page: Path, picture: Path) -> None:
    """Save the top of a page, as a browser shows it."""
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 960, "height": 650})
        tab.goto(page.as_uri())
        tab.screenshot(path=picture)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        work = Path(folder)
        analyse(work)
        for name, source in SOURCES.items():
            shutil.copyfile(work / source, PICTURES / name)
        photograph(work / "pairs/report.html", PICTURES / "report.png")
