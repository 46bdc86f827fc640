"""Imports point one way, as docs/architecture.md has it."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "python" / "mstknn"
BELOW = [
    *("_support", "io", "stats", "genes", "study", "engine", "pages", "datasets"),
    *("screening", "modules", "clustering"),
]
ANALYSES = [
    *("markers", "validation", "selection", "joining", "compare", "signatures", "enrichment"),
    *("discriminant", "subnetworks", "subpathways"),
]
ABOVE = ["web", "cli", "__main__"]
# The analyses that may use another, and the one module of it that they may import.
USES = {"discriminant": {"signatures", "enrichment"}, "validation": {"selection.select"}}
# These only show users, under the names that the manual gives, what other packages define.
FACES = {"io/studies", "markers/verbs"}


def submodule(module, name):
    """What `from module import name` imports: a file of that package, or else the module."""
    file = PACKAGE.parent.joinpath(*module.split("."), f"{name}.py")
    return f"{module}.{name}" if module == "mstknn" or file.is_file() else module


def imports():
    """Each file of the package, the part that it is in, and a module of ours that it imports."""
    for file in PACKAGE.rglob("*.py"):
        name = file.relative_to(PACKAGE).with_suffix("")
        for node in ast.walk(ast.parse(file.read_text())):
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                assert not node.level, f"{file} has a relative import"
                modules = [submodule(node.module, alias.name) for alias in node.names]
            for module in modules:
                if module.startswith("mstknn.") and str(name) not in FACES:
                    yield str(name), name.parts[0], module.removeprefix("mstknn.")


def height(part):
    """The compiled modules and the version lie below all, and other public names above analyses."""
    layers = [*BELOW, "analysis", "public", *ABOVE]
    if part in layers:
        return layers.index(part)
    if part.startswith("_"):
        return -1
    return layers.index("analysis" if part in ANALYSES else "public")


def test_every_part_has_its_layer():
    parts = {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    parts |= {path.stem for path in PACKAGE.glob("*.py")} - {"__init__"}
    assert parts == {*BELOW, *ANALYSES, *ABOVE}


def test_no_imports_run_in_a_circle_even_inside_functions():
    needs = {}
    for file, _, module in imports():
        needs.setdefault(file.replace("/", ".").removesuffix(".__init__"), set()).add(module)
    assert set(TopologicalSorter(needs).static_order()) >= set(needs)


def test_no_layer_imports_from_a_later_one():
    upward = {
        (file, module)
        for file, part, module in imports()
        if height(module.split(".")[0]) > height(part)
    }
    assert upward == set()


def test_an_analysis_uses_another_only_where_listed_and_by_its_public_names():
    sideways = {
        (file, module)
        for file, part, module in imports()
        if part in ANALYSES
        and module.split(".")[0] in set(ANALYSES) - {part}
        and module.removesuffix(".settings") not in USES.get(part, ())
    }
    assert sideways == set()
