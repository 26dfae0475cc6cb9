"""`lint-imports` keeps the layers in order. This looks at single files."""

from graphlib import TopologicalSorter

import grimp


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("approvals", "agent", "rebooking", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    ordered = list(TopologicalSorter(imports).static_order())  # A CycleError names the circle.

    assert "agent.runner" in ordered
