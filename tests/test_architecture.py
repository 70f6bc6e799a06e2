import ast
import graphlib

from support.data import ROOT

#: Each may import only from itself and from those before it.
LAYERS = [
    "_types", "_numerics", "_data", "_terms", "_noise", "_engine", "_posterior", "priors", "_model",
    "_questions", "_shape", "_diagnostics", "_report", "plots", "_fit", "metrics", "least_squares",
    "_sampling", "_many", "_load", "sklearn",
]  # fmt: skip


def imports():
    """For each module, those that it imports, even if only in a function or for its types."""
    paths = (ROOT / "bayespoly").rglob("*.py")
    modules = {
        ".".join(p.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): p
        for p in paths
    }
    del modules["bayespoly"]
    graph = {}
    for name, path in modules.items():
        nodes = ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        pairs = [
            (n.module, a.name) for n in nodes if isinstance(n, ast.ImportFrom) for a in n.names
        ]
        graph[name] = {f"{m}.{a}" if f"{m}.{a}" in modules else m for m, a in pairs} & set(modules)
    return graph


def test_imports_run_one_way():
    def layer(module):
        return LAYERS.index(module.split(".")[1])

    assert [(a, b) for a, used in imports().items() for b in used if layer(b) > layer(a)] == []


def test_there_are_no_cycles():
    graph = imports()
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(graph)
