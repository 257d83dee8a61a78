"""Write settings as YAML with a remark beside each, which PyYAML cannot."""

from collections.abc import Iterator, Mapping
from math import inf
from typing import Any, NamedTuple

import yaml

GUESS = "guess"  # marks each line that is an assumption


class Remarked(NamedTuple):
    """A setting with no value is passed over when the file is read."""

    value: Any
    remark: str


def yaml_lines(settings: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    for key, own in settings.items():
        value, remark = own if isinstance(own, Remarked) else (own, "")
        nested = isinstance(value, Mapping)
        if nested and not value:
            continue
        line = f"{indent}{_inline(key)}:" + (
            "" if nested or value is None else f" {_inline(value)}"
        )
        yield f"{line:<46}  {comment(remark)}" if remark else line
        if nested:
            yield from yaml_lines(value, indent + "  ")


def comment(text: str) -> str:
    return "# " + "".join(x if x.isprintable() else " " for x in text)


def _inline(value: Any) -> str:
    style = None if str(value).isprintable() else '"'
    dumped = yaml.safe_dump(
        [value], default_flow_style=True, default_style=style, allow_unicode=True, width=inf
    )
    return dumped.strip()[1:-1]
