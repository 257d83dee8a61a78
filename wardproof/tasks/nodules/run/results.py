"""The standard result for nodules, as XML and JSON."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import orjson
from lxml import etree

from wardproof.schemas.base import Texts
from wardproof.schemas.ct.findings import Detections
from wardproof.schemas.faults import Cause, VendorFault
from wardproof.schemas.runs import Run
from wardproof.tasks.nodules.run.detections import Answer, DetectedMark
from wardproof.tasks.nodules.schemas.results import (
    NODULES_NAMESPACE,
    NoduleResult,
    NoduleResults,
    ScanResult,
)
from wardproof.vendor_adapters.output_codec import Columns, OutputCodec
from wardproof.vendor_adapters.parsing import attributes, local_name, numbers, parse_xml

_NUMBERS = ("x", "y", "z", "diameter", "score")
_NOT_TEXT = ("format", "scale_low", "scale_high", "threshold", "synthetic")


def result_documents(
    header_fields: Mapping[str, Any], case_ids: Texts, run: Run[Detections]
) -> tuple[bytes, bytes]:
    """Return a run as JSON and XML, under the cohort's ids, with scores on the vendor's scale.

    What the run knows of the header is filled in, which leaves `cohort_hash` and `synthetic`.
    """
    manifest = run.record.vendor.manifest
    lowest, highest = manifest.scale or (None, None)
    known = {
        **{"format": 1, "task": "nodules", "vendor": manifest.name, "version": manifest.version},
        **{"image_id": run.record.vendor.image_id, "threshold": manifest.threshold},
        **{"scale_low": lowest, "scale_high": highest},
    }
    header = NoduleResults.model_validate({**known, **header_fields, "scans": []})
    fields = header.model_dump(exclude={"scans"}, exclude_none=True)
    root, lines = _element(None, "results", fields), []
    for scan in _scan_results(case_ids, run):
        own = scan.model_dump(mode="json", exclude_none=True)
        lines.append(b"\n" + orjson.dumps(own))
        marks = own.pop("nodules")
        element = _element(root, "scan", own)
        for mark in marks:
            _element(element, "nodule", mark)
    as_json = orjson.dumps(fields)[:-1] + b',"scans":[' + b",".join(lines) + b"]}\n"
    return as_json, etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)


def xml_document(data: bytes) -> dict[str, Any]:
    """Return standard XML in the shape of standard JSON, with its values not yet checked.

    Any other element or text is refused: passed over, it would read as a scan with no nodule.
    """
    root = parse_xml(data)
    levels = {"results": [root], "scan": list(root), "nodule": root.findall("*/*")}
    misnamed = any(local_name(x.tag) != name for name, level in levels.items() for x in level)
    if misnamed or root.find("*/*/*") is not None or "".join(root.itertext()).strip():
        raise VendorFault(Cause.MALFORMED_OUTPUT)
    scans = [attributes(x, ()) | {"nodules": [attributes(y, _NUMBERS) for y in x]} for x in root]
    return attributes(root, _NOT_TEXT) | {"scans": scans}


def standard_marks(document: Any) -> Iterator[tuple[str, Answer]]:
    """Yield each scan's id and answer. Values are left for the ledger to judge."""
    if not (
        isinstance(document, dict)
        and document.get("format") == 1
        and isinstance(document.get("scans"), list)
        and all(isinstance(x, dict) for x in document["scans"])
    ):
        raise VendorFault(Cause.MALFORMED_OUTPUT)
    for scan in document["scans"]:
        yield str(scan.get("scan_id")), _answer(scan)


def _answer(scan: dict[str, Any]) -> Answer:
    if scan.get("cause") is not None:
        return Cause.DECLINED
    if not (
        scan.keys() <= ScanResult.model_fields.keys()
        and isinstance(marks := scan.get("nodules"), list)
        and all(isinstance(x, dict) and x.keys() <= set(DetectedMark._fields) for x in marks)
    ):
        return Cause.MALFORMED_OUTPUT
    return [_mark({name: x for name, x in mark.items() if x is not None}) for mark in marks]


def _mark(given: dict[str, Any]) -> DetectedMark:
    x, y, z, diameter, score = numbers(
        [({"diameter": 0} | given).get(x) for x in _NUMBERS]
    ).tolist()
    words = (str(given.get(name, "")) for name in ("composition", "lobe"))
    return DetectedMark(x, y, z, diameter, score if "score" in given else None, *words)


def _scan_results(case_ids: Texts, run: Run[Detections]) -> Iterator[ScanResult]:
    marks = run.answers
    nodules: list[list[NoduleResult]] = [[] for _ in case_ids]
    for scan, (x, y, z), diameter, score, composition, lobe in zip(
        *(column.tolist() for column in vars(marks).values()), strict=True
    ):
        size = {"diameter": diameter or None, "score": None if np.isnan(score) else score}
        words = {"composition": composition or None, "lobe": lobe or None}
        nodules[scan].append(NoduleResult(x=x, y=y, z=z, **size, **words))
    for scan_id, cause, own in zip(case_ids.tolist(), run.causes.tolist(), nodules, strict=True):
        yield ScanResult(scan_id=scan_id, cause=cause or None, nodules=own)


def _element(parent: etree._Element | None, name: str, fields: dict[str, Any]) -> etree._Element:
    text = {x: y if isinstance(y, str) else orjson.dumps(y).decode() for x, y in fields.items()}
    element = etree.Element(f"{{{NODULES_NAMESPACE}}}{name}", text, {None: NODULES_NAMESPACE})
    if parent is not None:
        parent.append(element)
    return element


def _mark_columns(marks: Detections) -> Columns:
    own = dict(vars(marks))
    return dict(zip("xyz", own.pop("centres").T, strict=True)) | own


def _marks(columns: Columns) -> Detections:
    own = dict(columns)
    return Detections(centres=np.column_stack([own.pop(x) for x in "xyz"]), **own)


MARKS_CODEC = OutputCodec("marks", _mark_columns, _marks)
