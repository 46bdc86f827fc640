"""Every public function and class says what it takes and gives, with an example that runs."""

import inspect
import re
from importlib import import_module

import pytest

import mstknn

PACKAGES = [
    "mstknn",
    *(
        f"mstknn.{n}"
        for n in mstknn.__all__
        if n.islower() and inspect.ismodule(getattr(mstknn, n))
    ),
]
PUBLIC = {}
for package in map(import_module, PACKAGES):
    for name in package.__all__:
        if callable(value := getattr(package, name)) and value not in PUBLIC.values():
            PUBLIC[f"{package.__name__}.{name}"] = value


def section(documented, title):
    found = re.search(
        rf"^{title}\n-+\n(.*?)(?=^\w+\n-+\n|\Z)", inspect.getdoc(documented), re.S | re.M
    )
    return found[1] if found else ""


def described(documented, *titles):
    lines = "".join(section(documented, title) for title in titles).splitlines()
    return {
        name.strip("* ")
        for line in lines
        if line[:1].strip()
        for name in line.split(" : ")[0].split(",")
    }


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_documented(name, run_examples):
    value = PUBLIC[name]
    assert vars(value).get("__doc__") or (inspect.isfunction(value) and value.__doc__)
    if not (inspect.isclass(value) and issubclass(value, Exception)):
        parameters = {p for p in inspect.signature(value).parameters if not p.startswith("_")}
        for documented in value.__mro__ if inspect.isclass(value) else [value]:
            if documented is value or documented in PUBLIC.values():
                parameters -= described(documented, "Parameters", "Attributes")
        assert parameters == set()
    if inspect.isclass(value):
        members = {n: m for n, m in vars(value).items() if not n.startswith("_")}
        methods = [
            n for n, m in members.items() if inspect.isfunction(m) or isinstance(m, property)
        ]
        assert [n for n in methods if not inspect.getdoc(getattr(value, n))] == []
    else:
        assert section(value, "Returns")
    run_examples(value)
