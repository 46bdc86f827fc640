"""The studies of enrich, integrate, subnetworks and subpathways."""

from functools import cache
from typing import Any

import mstknn
from mstknn.genes.lists import GeneList
from null_studies.shared import CLASSES, QUIET, Rng, Study


def integrate(rng: Rng, planted: bool) -> bool:
    """Whether two lists share more genes than chance explains."""
    genes = [f"g{number}" for number in range(2000)]
    lists = {
        name: GeneList(name, [*genes[: 5 * planted], *rng.choice(genes, 100, replace=False)], genes)
        for name in ("north", "south")
    }
    found = mstknn.enrichment.integrate(lists, {"set": genes[:50]}, progress=False)
    return bool((found.overlaps["p"] <= 0.05).any())


def enrich(rng: Rng, planted: bool) -> bool:
    genes = [f"g{number}" for number in range(2000)]
    sets = {f"set{n}": list(rng.choice(genes, 20 + n, replace=False)) for n in range(100)}
    chosen = [*rng.choice(genes, 100, replace=False), *sets["set0"][: 6 * planted]]
    return (
        len(mstknn.enrichment.enrich(chosen, sets, background=genes, progress=False).enriched) > 0
    )


def subnetworks(rng: Rng, planted: bool) -> bool:
    seed = int(rng.integers(1 << 30))
    study = mstknn.subnetworks.planted_study(genes=100, effect=0.6 * planted, seed=seed)
    options: dict[str, Any] = (
        CLASSES | QUIET | {"network": study.network, "max_markers": 3, "baselines": "none"}
    )
    found = mstknn.subnetworks.subnetworks(study.expression, study.samples, **options)
    return isinstance(found.findings()[0], str)


@cache
def example() -> Any:
    return mstknn.subpathways.example()


def subpathways(rng: Rng, planted: bool) -> bool:
    changes = example().contrasts["tumour"]
    changes = changes if planted else changes.set_axis(rng.permutation(changes.index))
    options = {"pathways": example().pathways, "seed": int(rng.integers(1 << 30))} | QUIET
    return len(mstknn.subpathways.subpathways(changes, permutations=999, **options).table) > 0


STUDIES: dict[str, tuple[int, Study]] = {
    "enrich": (1000, enrich),
    "integrate, shared genes": (1000, integrate),
    "subnetworks": (200, subnetworks),
    "subpathways": (200, subpathways),
}
