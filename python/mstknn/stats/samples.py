"""Whether two studies have samples in common."""

from collections.abc import Iterable


def shared_samples(some: Iterable[str], others: Iterable[str]) -> int:
    """How many ids both have, in any letter case."""
    return len({id_.casefold() for id_ in some} & {id_.casefold() for id_ in others})
