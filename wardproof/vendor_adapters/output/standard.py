"""The standard result as XML and JSON."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import orjson
from lxml import etree

from wardproof.schemas.faults import Cause, VendorFault
from wardproof.schemas.results import XML_NAMESPACE, Results, StayResult
from wardproof.schemas.runs import Run
from wardproof.schemas.stays import Timeline
from wardproof.vendor_adapters.ledger import StayAnswer, numbers
from wardproof.vendor_adapters.output.documents import local_name, parse_xml

_LISTS = ("hours", "risk", "alert")
_NOT_TEXT = ("format", "scale_low", "scale_high", "synthetic")
_TRUTH = {"true": True, "false": False}


def stay_results(timeline: Timeline, run: Run) -> Iterator[StayResult]:
    """Yield a run's answers under the cohort's ids, with points brought to the range 0 to 1."""
    lowest, highest = run.record.vendor.manifest.scale or (0, 1)
    scored = ~np.isnan(run.answers.risk)
    columns = (timeline.hours, (run.answers.risk - lowest) / (highest - lowest), run.answers.alert)
    hours, risk, alert = (column[scored].tolist() for column in columns)
    ends = np.cumsum(timeline.total(scored)).astype(int).tolist()
    stays = zip(timeline.stay_ids.tolist(), run.causes.tolist(), [0, *ends], ends, strict=False)
    for stay_id, cause, start, end in stays:
        yield StayResult(
            stay_id=stay_id,
            cause=cause or None,
            hours=hours[start:end],
            risk=risk[start:end],
            alert=alert[start:end],
        )


def to_json(results: Results) -> bytes:
    return results.model_dump_json(exclude_none=True).encode() + b"\n"


def to_xml(results: Results) -> bytes:
    header = results.model_dump(exclude={"stays"}, exclude_none=True)
    attributes = {name: x if isinstance(x, str) else _words([x]) for name, x in header.items()}
    root = etree.Element(_tag("results"), attributes, nsmap={None: XML_NAMESPACE})
    root.text = "\n"
    for stay in results.stays:
        element = etree.SubElement(root, _tag("stay"), stay_id=stay.stay_id)
        element.tail = "\n"
        if stay.cause:
            element.set("cause", stay.cause.value)
        for name in _LISTS:
            if (values := getattr(stay, name)) is not None:
                etree.SubElement(element, _tag(name)).text = _words(values)
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8") + b"\n"


def xml_document(data: bytes) -> dict[str, Any]:
    """Return standard XML in the shape of standard JSON, with its values not yet checked."""
    root = parse_xml(data)
    if local_name(root.tag) != "results":
        raise VendorFault(Cause.MALFORMED_OUTPUT)
    header: dict[str, Any] = {key: value for key, value in root.items() if "}" not in key}
    header |= {key: _value(header[key]) for key in _NOT_TEXT if key in header}
    stays = [
        dict(stay.items())
        | {local_name(x.tag): [_value(word) for word in (x.text or "").split()] for x in stay}
        for stay in root
    ]
    return header | {"stays": stays}


def standard_answers(document: Any) -> Iterator[StayAnswer]:
    """Yield the stays of a vendor's document. Values are left for the ledger to judge."""
    if not (
        isinstance(document, dict)
        and document.get("format") == 1
        and isinstance(document.get("stays"), list)
    ):
        raise VendorFault(Cause.MALFORMED_OUTPUT)
    for stay in document["stays"]:
        if not isinstance(stay, dict) or not isinstance(stay.get("risk"), list):
            raise VendorFault(Cause.MALFORMED_OUTPUT)
        hours, risk, alert = (stay.get(name) for name in _LISTS)
        for column in (hours, alert):
            if column is not None and not (
                isinstance(column, list) and len(column) == len(stay["risk"])
            ):
                raise VendorFault(Cause.MALFORMED_OUTPUT)
        yield StayAnswer(
            str(stay.get("stay_id")),
            None if hours is None else numbers(hours),
            numbers(risk or []),
            None if alert is None else numbers(alert, truth_values=True),
        )


def _tag(name: str) -> str:
    return f"{{{XML_NAMESPACE}}}{name}"


def _words(values: Sequence[object]) -> str:
    return orjson.dumps(values)[1:-1].replace(b",", b" ").decode()


def _value(word: str) -> object:
    with suppress(ValueError):
        return int(word) if word.isdigit() else float(word)
    return _TRUTH.get(word)
