"""How often each verb calls noise significant, and how often it finds what was planted."""

import logging
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from measuring import Row, Selection, threads
from null_studies import modules, pathways, screening, signatures, validation

STUDIES = (
    screening.STUDIES | modules.STUDIES | validation.STUDIES | signatures.STUDIES | pathways.STUDIES
)


def finds(name: str, planted: bool, seed: int) -> bool:
    return STUDIES[name][1](np.random.default_rng([seed, planted]), planted)


def quietly() -> None:
    logging.disable()
    threadpool_limits(1)


def measure(selection: Selection) -> Iterator[Row]:
    with ProcessPoolExecutor(threads(), initializer=quietly) as pool:
        for name, (count, _) in STUDIES.items():
            if name in selection:
                false = pool.map(partial(finds, name, False), range(count), chunksize=20)
                true = pool.map(partial(finds, name, True), range(count // 4), chunksize=20)
                rates = (f"{np.mean(list(found)):.1%}" for found in (false, true))
                columns = "Verb", "Null studies", "False alarms", "Power"
                yield dict(zip(columns, (name, count, *rates), strict=True))
