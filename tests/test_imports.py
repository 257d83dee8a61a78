"""No modules import each other in a loop, counting the imports inside functions."""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def import_order(graph):
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    return list(TopologicalSorter(imports).static_order())


def test_no_modules_import_each_other_in_a_loop():
    order = import_order(grimp.build_graph("wardproof", cache_dir=None))
    assert order.index("wardproof.tasks.registry") < order.index("wardproof.pipeline.validate")


def test_a_loop_through_a_registry_would_be_found():
    graph = grimp.build_graph("wardproof", cache_dir=None)
    graph.add_import(importer="wardproof.tasks.risk.labels", imported="wardproof.tasks.registry")
    with pytest.raises(CycleError):
        import_order(graph)
