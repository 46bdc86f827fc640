"""Imports point one way, as docs/architecture.md has it."""

import ast
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "python" / "mstknn"
BELOW = ["_support", "io", "stats", "genes", "study", "engine", "pages", "datasets"]
ANALYSES = [
    *("markers", "compare", "signatures", "enrichment"),
    *("discriminant", "subnetworks", "subpathways"),
]
ABOVE = ["web", "cli", "__main__"]
# The analyses that may use another, and then only by its public names.
USES = {"discriminant": {"signatures", "enrichment"}}


def imports():
    """Each file of the package, the part that it is in, and a module of ours that it imports."""
    for file in PACKAGE.rglob("*.py"):
        name = file.relative_to(PACKAGE).with_suffix("")
        for node in ast.walk(ast.parse(file.read_text())):
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                assert not node.level, f"{file} has a relative import"
                modules = [node.module]
                if node.module == "mstknn":
                    modules = [f"mstknn.{alias.name}" for alias in node.names]
            for module in modules:
                if module.startswith("mstknn."):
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
    assert parts == {*BELOW, *ANALYSES, *ABOVE} - {"__main__"}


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
