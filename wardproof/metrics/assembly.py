"""Put resampled metrics, which are named by dotted paths, into the evaluation's shape."""

from collections.abc import Mapping
from typing import Any

from wardproof.metrics.bootstrap import BootstrapSamples
from wardproof.schemas.metric_catalogue import metric_range
from wardproof.schemas.metrics import Estimate


def estimate_of(metric: str, samples: BootstrapSamples) -> Estimate:
    """Return a metric's value and interval, within the range that the metric declares.

    An agent's grade is its signed score, with the value and both ends clipped to between 0 and 1.
    """
    if not metric.startswith("scores."):
        return samples.estimate(*metric_range(metric))
    signed = samples.estimate(*metric_range(f"signed_{metric}"))
    numbers = {"value": signed.value, "low": signed.low, "high": signed.high}
    clipped = {
        name: min(max(0.0, number), 1.0) for name, number in numbers.items() if number is not None
    }
    return signed.model_copy(update=clipped)


def assemble(samples: Mapping[str, BootstrapSamples], facts: Mapping[str, Any]) -> dict[str, Any]:
    """Nest the estimates and facts by their dotted paths. A number in a path is a list's index."""
    estimates = {metric: estimate_of(metric, samples[metric]) for metric in samples}
    tree: dict[str, Any] = {}
    for path, value in {**estimates, **facts}.items():
        *parents, name = path.split(".")
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        node[name] = value
    return {name: _with_lists(node) for name, node in tree.items()}


def _with_lists(node: Any) -> Any:
    """Turn each dictionary whose keys are "0", "1" and so on into a list."""
    if not isinstance(node, dict):
        return node
    if "0" in node:
        return [_with_lists(node[str(index)]) for index in range(len(node))]
    return {name: _with_lists(child) for name, child in node.items()}
