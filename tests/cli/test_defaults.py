"""Each verb has the options of its Python call, with the same defaults."""

from importlib import import_module
from inspect import signature

import pytest

import mstknn
from mstknn._analysis.recording import recorded
from mstknn.discriminant.comparing import Comparison
from mstknn.enrichment.run import Rule
from mstknn.markers.screening.settings import ScreenSettings

CALLS = {
    "report": [mstknn.markers.analyse, ScreenSettings],
    "select": [mstknn.markers.select],
    "validate": [mstknn.markers.validate],
    "compare": [mstknn.compare.compare],
    "signature": [mstknn.signatures.signature, mstknn.signatures.find_signature],
    "predict": [mstknn.signatures.predict],
    "enrich": [mstknn.enrichment.enrich, Rule],
    "integrate": [mstknn.enrichment.integrate, Rule],
    "discriminant": [mstknn.discriminant.discriminant, Rule, Comparison],
    "subnetworks": [mstknn.subnetworks.subnetworks],
    "subpathways": [mstknn.subpathways.subpathways],
}


def defaults(*calls):
    """As a command would spell them."""
    parameters = [p for call in calls for p in signature(call).parameters.values()]
    given = recorded({p.name: p.default for p in parameters if p.default is not p.empty})
    return {
        name: "" if value in (None, []) or value is False else str(value)
        for name, value in given.items()
    }


def verb(name):
    return getattr(import_module(f"mstknn.cli.{name}"), name)


@pytest.mark.parametrize("name", CALLS)
def test_a_verb_has_the_defaults_of_its_call(name):
    expected, own = defaults(*CALLS[name]), defaults(verb(name))
    expected.pop("distance", None)  # A function, which only Python can give.
    assert {option: own.get(option) for option in expected} == expected


def test_serve_has_the_defaults_of_subpathways():
    own, other = defaults(verb("serve")), defaults(verb("subpathways"))
    assert all(own[name] == other[name] for name in own.keys() & other.keys())
