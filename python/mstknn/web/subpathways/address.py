"""A search's settings, which travel as the query string of the page's address."""

from typing import Any
from urllib.parse import parse_qs

from mstknn._support.spelling import for_shell, respelled
from mstknn.io.text.cells import to_number
from mstknn.subpathways.settings import FILTERS, Query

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
