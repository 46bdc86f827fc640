"""The loaded contrasts, and the queries on them.

A query travels in the page's address, runs in the background, and is remembered.
"""

import os
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

from mstknn._support.messages import InputError, each_note_once, for_shell, respelled
from mstknn._support.progress import Monitor
from mstknn.genes.terms import load_sources
from mstknn.io.text.cells import to_number
from mstknn.subpathways.extraction import Extraction, calibrate, extract
from mstknn.subpathways.generated import example
from mstknn.subpathways.perturbation import Perturbation
from mstknn.subpathways.run import perturber
from mstknn.subpathways.settings import DIRECTIONS, FILTERS, Query
from mstknn.subpathways.terms import Enricher
from mstknn.web.settings import ServeSettings

NODE_THRESHOLDS = (0.01, 0.05, 0.1)
REMEMBERED = 16
# By the name that each has as a parameter, as a control and in the address.
LABELS = {
    "contrast": "Contrast",
    "nodes": "Starting nodes",
    "pathway_p": "Pathway p up to",
    "node_p": "Node p up to",
    "direction": "Follow the edges",
    "min_size": "Fewest nodes",
    "filter": "Keep structures by",
    "max_p": "Structure p up to",
}
_NUMBERS = ("pathway_p", "node_p", "min_size", "max_p")


@dataclass
class Job:
    result: Future[Extraction] = field(default_factory=Future)
    share: float = 0.0  # Of the work that is done.


class Workbench:
    """Everything is read here, at the start. A query names a contrast, and never a file."""

    def __init__(self, settings: ServeSettings) -> None:
        if settings.demo:
            made = example(settings.seed)
            data = {name: vars(made)[name] for name in ("pathways", "mirna", "gene_sets")}
            tables = {name: made.table(name) for name in made.contrasts}
            settings = replace(settings, demo=False, contrasts=tables, **data)
        perturb, has_sets = perturber(settings), settings.gene_sets or settings.ontology
        sources = load_sources(settings.gene_sets, settings.ontology) if has_sets else None
        self.contrasts: dict[str, Perturbation] = {}
        self.enrichers: dict[str, Enricher] = {}
        with each_note_once():
            for name, data in _named(settings.contrasts).items():
                self.contrasts[name] = perturb(data, settings.samples)
                self.enrichers[name] = Enricher(self.contrasts[name], sources)
                with Monitor(settings.progress).stage("Calibrate") as update:
                    calibrate(self.contrasts[name], Query(), settings.threads, update)
        self._threads, self._closed = settings.threads, False
        self._jobs: dict[tuple[str, Query], Job] = {}  # The least recently asked first.
        self._lock = threading.Lock()
        self._queries, self._preparing = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    def contrast(self, name: object) -> Perturbation:
        if not isinstance(name, str) or name not in self.contrasts:
            raise InputError(f"No contrast called {name!r} is loaded. Choose one from the list.")
        return self.contrasts[name]

    def ask(self, contrast: str, query: Query) -> Job:
        """The job that answers a query, which starts only if it is not remembered."""
        perturbation = self.contrast(contrast)
        with self._lock:
            if (job := self._jobs.pop((contrast, query), None)) is None:
                job = Job()
                update = partial(self._advance, job)
                job.result = self._queries.submit(
                    extract, perturbation, query, self._threads, update
                )
            self._jobs[contrast, query] = job
            if len(self._jobs) > REMEMBERED:
                self._jobs.pop(next(iter(self._jobs))).result.cancel()
        return job

    def prepare(self) -> Future[None]:
        """Calibrate the page's other thresholds and directions before anyone asks for them."""

        def calibrate_all() -> None:
            update = partial(self._advance, Job())
            for node_p, name, direction in product(NODE_THRESHOLDS, self.contrasts, DIRECTIONS):
                query = Query(node_p=node_p, direction=direction)
                with suppress(InputError):  # Too few permutations; a query will say so.
                    calibrate(self.contrasts[name], query, self._threads, update)

        return self._preparing.submit(calibrate_all)

    def close(self) -> None:
        """Stop all work."""
        self._closed = True
        for pool in self._queries, self._preparing:
            pool.shutdown(cancel_futures=True)

    def _advance(self, job: Job, share: float) -> None:
        if self._closed:
            raise CancelledError
        job.share = share


def _named(contrasts: Mapping[str, Any] | Sequence[str | os.PathLike[str]]) -> dict[str, Any]:
    """Files go by their names, with their folders if that is needed to tell them apart."""
    if isinstance(contrasts, Mapping):
        return dict(contrasts)
    short = {Path(path).name: path for path in contrasts}
    return short if len(short) == len(contrasts) else {str(path): path for path in contrasts}


def settings_in(address: str) -> dict[str, Any]:
    """Each control's text, or for the nodes their ids. The contrast alone has no default."""
    given = parse_qs(address.removeprefix("?"), keep_blank_values=True)
    texts = {name: str(getattr(Query, name)) for name in LABELS if name != "contrast"}
    texts |= {name: given[name][-1] for name in LABELS if name in given}
    if "max_p" not in given:
        texts["max_p"] = f"{FILTERS.get(texts['filter'], 1):g}"
    return {"contrast": None, **texts, "nodes": given.get("nodes", [])}


def query_in(address: str) -> tuple[str, Query]:
    """The contrast and the query. What a browser sends is checked as any caller's arguments."""
    settings = settings_in(address)
    settings |= {name: _number(settings[name]) for name in _NUMBERS}
    if settings["nodes"]:
        del settings["pathway_p"]  # Its field is then disabled, so it must not be at fault.
    return settings.pop("contrast"), Query(**settings)


def recorded(contrast: str, query: Query) -> dict[str, Any]:
    """What a download says of the search that it came from."""
    start = {"start_nodes": ", ".join(map(str, query.nodes or ()))}
    names = ("node_p", "direction", "min_size", "filter")
    return {
        "contrast": contrast,
        **(start if query.nodes else {"pathway_p": query.pathway_p}),
        **{name: getattr(query, name) for name in names},
        "max_p": query.largest_p,
    }


def for_page(text: str) -> str:
    """With each parameter as its field's label or, if it has none, as the command's option."""

    def spell(name: str, _: object) -> str:
        return f"“{LABELS[name]}”" if name in LABELS else for_shell(f"`{name}` of mstknn serve")

    return respelled(text, spell)


def _number(typed: str) -> Any:
    number = to_number(typed.replace(",", "."))
    if number is None or number != number:
        return typed
    return int(number) if number.is_integer() else number
