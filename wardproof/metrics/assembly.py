"""Put resampled figures, which are named by dotted paths, into the evaluation's shape."""

from collections.abc import Mapping
from typing import Any

from wardproof.metrics.bootstrap import BootstrapSamples
from wardproof.schemas.metric_catalogue import metric_range
from wardproof.schemas.metrics import Estimate


def estimate_of(metric: str, draws: BootstrapSamples) -> Estimate:
    """An agent's grade, with its interval, is its signed score's held between 0 and 1."""
    if not metric.startswith("scores."):
        return draws.estimate(*metric_range(metric))
    signed = draws.estimate(*metric_range(f"signed_{metric}"))
    figures = {"value": signed.value, "low": signed.low, "high": signed.high}
    held = {name: min(max(0.0, x), 1.0) for name, x in figures.items() if x is not None}
    return signed.model_copy(update=held)


def assemble(draws: Mapping[str, BootstrapSamples], facts: Mapping[str, Any]) -> dict[str, Any]:
    """Nest the estimates and facts. A part of a path that is a number is a place in a list."""
    tree: dict[str, Any] = {}
    for path, value in (
        {x: estimate_of(x, drawn) for x, drawn in draws.items()} | {**facts}
    ).items():
        *above, name = path.split(".")
        node = tree
        for part in above:
            node = node.setdefault(part, {})
        node[name] = value
    return {name: _with_lists(node) for name, node in tree.items()}


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if "0" in node:
        return [_with_lists(node[str(n)]) for n in range(len(node))]
    return {name: _with_lists(inner) for name, inner in node.items()}
