import graphlib
import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def test_no_import_cycle_hides_inside_a_function():
    grimp = pytest.importorskip("grimp", reason="it comes with import-linter")
    graph = grimp.build_graph("leastwise", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports)


def test_every_path_on_the_architecture_page_exists():
    page = (ROOT / "docs" / "architecture.md").read_text()
    paths = re.findall(r"`(\w+/[\w/.]+)`", page)
    missing = [path for path in paths if not (ROOT / "src" / "leastwise" / path).exists()]
    assert paths
    assert not missing


def test_each_of_scikit_learns_tests_that_fails_is_explained_on_the_migration_page():
    page = (ROOT / "docs" / "migrating.md").read_text("utf-8")
    listed = (ROOT / "tests" / "conformity" / "expected_failures.toml").read_text("utf-8")
    entries = [entry for module in tomllib.loads(listed).values() for entry in module.values()]
    differences = {entry["reason"].partition(": ")[0] for entry in entries} - {"Internals"}
    assert differences
    assert not [name for name in differences if f"\n| {name} |" not in page]
