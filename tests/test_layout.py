"""The library's imports run one way, in the order that the manual gives."""

import ast
import re
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def import_graph(package):
    """For each module, those of the package that it imports, wherever in its text it does so."""
    paths = {}
    for path in package.rglob("*.py"):
        name = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        paths[name.removesuffix(".__init__")] = path
    graph = {}
    for name, path in paths.items():
        imported = set()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{name} has a relative import"
                members = {f"{node.module}.{alias.name}" for alias in node.names}
                imported |= {member if member in paths else node.module for member in members}
            elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "cl":
                imported.add(EXPORTS[node.attr])
        graph[name] = imported & paths.keys() - {package.name}
    return graph


def exports():
    """The module behind each `cl.name`."""
    found = {}
    for node in ast.parse((ROOT / "lib/choicelens/__init__.pyi").read_text("utf-8")).body:
        for alias in node.names:
            found[alias.asname] = f"choicelens.{node.module or alias.name}"
    return found


def part_of(module):
    return module.split(".")[1]


EXPORTS = exports()
MODULES = import_graph(ROOT / "lib/choicelens")
PARTS = {}
for module, imported in MODULES.items():
    if module != "choicelens":
        PARTS.setdefault(part_of(module), set()).update(
            {*map(part_of, imported)} - {part_of(module)}
        )


def test_no_modules_import_each_other_in_a_circle():
    assert len([*TopologicalSorter(MODULES).static_order()]) == len(MODULES)


def test_a_circle_through_a_function_or_a_type_hint_would_be_found(tmp_path):
    (package := tmp_path / "toy").mkdir()
    (package / "one.py").write_text("def late():\n    from toy import two")
    (package / "two.py").write_text("if TYPE_CHECKING:\n    from toy.one import late")
    with pytest.raises(CycleError):
        TopologicalSorter(import_graph(package)).prepare()


def test_each_part_imports_only_from_those_above_it_in_the_manual():
    derived = [*TopologicalSorter(PARTS).static_order()]
    section = (ROOT / "docs/contributing.md").read_text("utf-8").split("## Library")[1]
    listed = re.findall(r"(?m)^\| `(\w+)` \|", section.split("\n## ")[0])
    assert sorted(listed) == sorted(derived)
    for place, part in enumerate(listed):
        assert PARTS[part] <= set(listed[:place]), part


@pytest.mark.parametrize("part", ["nets", "hybrid", "erasure"])
def test_the_networks_know_nothing_of_the_moral_machine(part):
    assert not PARTS[part] & {"dilemmas", "simulate", "datasets", "scenes"}


def test_classical_work_does_not_import_torch(tmp_path):
    code = """
import sys, choicelens as cl
cl.mnl("price", cl.simulate.confounded(99)).save(sys.argv[1])
cl.mixed("time", cl.simulate.tastes(50), {"time": "normal"}).predict()
cl.latent_class("time | 0", cl.simulate.classes(99), starts=1).individual()
cl.load(sys.argv[1]), cl.scenes, cl.datasets, cl.nested
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)
