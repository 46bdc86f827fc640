"""What a ranked list comes down to: its groups, and the rows that several markers share."""

from collections import Counter
from collections.abc import Collection, Mapping

import pandas as pd

_GROUP_COLUMNS = ["best", "marker", "rho", "q", "p_family", "hits", "shared", "others"]
_NAMED_OTHERS = 5


def parts_of(hits: pd.DataFrame) -> list[tuple[str, ...]]:
    """The one or two rows that each hit is made of."""
    columns = (hits[name].tolist() for name in ("name", "left", "right"))
    return [(name,) if pd.isna(a) else (a, b) for name, a, b in zip(*columns, strict=True)]


def group_hits(hits: pd.DataFrame, by: str = "feature") -> pd.DataFrame:
    """A row for each group of a marker's hits, led by its best. One probe can fill a list.

    By "cluster", or by "feature", where a pair goes with whichever part is in more hits. `shared`
    names the rows that every hit of a larger group has.
    """
    groups = []
    for marker, table in pd.DataFrame(hits).groupby("marker", sort=False):
        parts, names = parts_of(table), table["name"].tolist()
        scores = table[["rho", "q", "p_family"]].to_numpy().tolist()
        counts = Counter(part for hit in parts for part in hit)
        keys = [max(hit, key=counts.__getitem__) for hit in parts]
        members: dict[object, list[int]] = {}
        for place, key in enumerate(keys if by == "feature" else table[by].tolist()):
            members.setdefault(key, []).append(place)
        for key, (best, *rest) in members.items():
            shared = [row for row in parts[best] if rest and all(row in parts[p] for p in rest)]
            others = ", ".join([names[p] for p in rest[:_NAMED_OTHERS]])
            others += ", …" * (len(rest) > _NAMED_OTHERS)
            row = names[best], marker, *scores[best], 1 + len(rest), ", ".join(shared), others, key
            groups.append(row)
    return pd.DataFrame(groups, columns=[*_GROUP_COLUMNS, by]).drop(
        columns="feature", errors="ignore"
    )


def best_hits(hits: pd.DataFrame, count: int) -> dict[str, pd.DataFrame]:
    """Each marker's first hits."""
    grouped = pd.DataFrame(hits).groupby("marker", sort=False)
    return {str(marker): table.head(count) for marker, table in grouped}


def features_in(hits: pd.DataFrame) -> Counter[str]:
    """How many of the hits each row occurs in, alone or in a pair."""
    return Counter(part for hit in parts_of(hits) for part in hit)


def robust_features(
    lists: Mapping[str, Counter[str]], clusters: Mapping[str, Collection[str]] | None = None
) -> pd.DataFrame:
    """The rows that occur in the lists, or in the clusters, of two or more markers.

    Both arguments give the rows by marker. Those with most markers come first, then most hits.
    """
    ways = {"lists": lists, "clusters": clusters or {}}
    found: dict[str, dict[str, list[str]]] = {}
    for way, by_marker in ways.items():
        for marker, features in by_marker.items():
            for feature in features:
                found.setdefault(feature, {name: [] for name in ways})[way].append(marker)
    rows = [
        (feature, most, sum(counts[feature] for counts in lists.values()), *where.values())
        for feature, where in found.items()
        if (most := max(map(len, where.values()))) > 1
    ]
    columns = ["feature", "markers", "hits", "in_lists_of", "in_clusters_of"]
    table = pd.DataFrame(rows, columns=columns)[columns[: 4 if clusters is None else 5]]
    order = ["markers", "hits", "feature"]
    return table.sort_values(order, ascending=[False, False, True], ignore_index=True)
