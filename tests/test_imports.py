"""Imports go one way. docs/architecture.md has the same order."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Each package may import those on earlier lines, unless ONLY names fewer.
ORDER = [
    "errors messages graph",
    "formats engines tflite firmware_export",
    "data signal voices",
    "pipeline",
    "quantizer hardware",
    "importers exporter reports updates",
    "training",
    "tasks",
    "commands",
    "cli pytest_plugin",
    "__main__",
]
# The importers' packages, in the same way. A reader thus knows its format, and no kind of node.
IMPORTERS_ORDER = [
    "refusals file_kinds",
    "limits",
    "tensors",
    "source ops",
    "rules",
    "wiring schedule",
    "keras onnx tflite",
    "models",
    "checks show",
]
ONLY = {"firmware_export": ("graph",), "tflite": ("graph",)}
PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("edgernn", "firmware_export")
    for path in (ROOT / package).rglob("*.py")
}


def imports_of(module):
    """Also those inside functions, and those that are only for types."""
    found = set()
    for node in ast.walk(ast.parse(PATHS[module].read_text())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            members = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {member if member in PATHS else node.module for member in members}
    return found & PATHS.keys() - {"edgernn", module}


def is_within(module, *packages):
    return f"{module.removeprefix('edgernn.')}.".startswith(tuple(f"{p}." for p in packages))


def rules_of(order, prefix=""):
    """Each package, with those that it may import."""
    rules, below = [], []
    for line in order:
        packages = [prefix + package for package in line.split()]
        rules += [(package, tuple(below)) for package in packages]
        below += packages
    return rules


def breaches(rules, modules):
    return [
        f"{module} imports {imported}"
        for package, allowed in rules
        for module in modules
        if is_within(module, package)
        for imported in imports_of(module) & modules
        if not is_within(imported, package, *allowed)
    ]


def test_each_package_imports_only_those_below_it():
    rules = rules_of(ORDER)
    assert [module for module in PATHS if not is_within(module, *dict(rules))] == ["edgernn"]
    assert not breaches([*rules, *ONLY.items()], set(PATHS))


def test_each_part_of_the_importers_imports_only_those_below_it():
    rules = rules_of(IMPORTERS_ORDER, "importers.")
    modules = {module for module in PATHS if module.startswith("edgernn.importers.")}
    assert not [module for module in modules if not is_within(module, *dict(rules))]
    assert not breaches(rules, modules - {"edgernn.importers"})


def test_no_modules_import_each_other_even_inside_functions():
    TopologicalSorter({module: imports_of(module) for module in PATHS}).prepare()


def test_the_commands_load_without_the_slow_libraries():
    script = (
        "import sys, edgernn; edgernn.export, edgernn.verify, edgernn.run, edgernn.train;"
        "print(*{'keras', 'tensorflow', 'pandas', 'matplotlib', 'onnx'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
