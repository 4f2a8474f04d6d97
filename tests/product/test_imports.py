"""What import-linter's contracts in pyproject.toml do not say."""

import grimp


def test_no_import_circle_has_more_than_two_files():
    """`TYPE_CHECKING` imports count. The algebra is exempt: expressions and conditions contain each other."""
    graph = grimp.build_graph("dimwise", cache_dir=None)
    modules = {module for module in graph.modules if not module.startswith("dimwise.algebra")}
    assert len(modules) > 100
    reached = {module: graph.find_upstream_modules(module) & modules for module in modules}
    circles = {frozenset({a} | {b for b in reached[a] if a in reached[b]}) for a in modules}
    assert [sorted(circle) for circle in circles if len(circle) > 2] == []
