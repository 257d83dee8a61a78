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
from wardproof.vendor_adapters.parsing import local_name, parse_xml, to_floats, xml_attributes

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
        "format": 1,
        "task": "nodules",
        "vendor": manifest.name,
        "version": manifest.version,
        "image_id": run.record.vendor.image_id,
        "threshold": manifest.threshold,
        "scale_low": lowest,
        "scale_high": highest,
    }
    header = NoduleResults.model_validate({**known, **header_fields, "scans": []})
    fields = header.model_dump(exclude={"scans"}, exclude_none=True)
    root = _element(None, "results", fields)
    json_lines = []
    for scan in _scan_results(case_ids, run):
        scan_fields = scan.model_dump(mode="json", exclude_none=True)
        json_lines.append(b"\n" + orjson.dumps(scan_fields))
        marks = scan_fields.pop("nodules")
        element = _element(root, "scan", scan_fields)
        for mark in marks:
            _element(element, "nodule", mark)
    # The header's closing brace is cut off, so that the scans can follow, one on each line.
    as_json = orjson.dumps(fields)[:-1] + b',"scans":[' + b",".join(json_lines) + b"]}\n"
    as_xml = etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)
    return as_json, as_xml


def xml_document(data: bytes) -> dict[str, Any]:
    """Return standard XML in the shape of standard JSON, with its values not yet checked.

    Any other element or text is refused: passed over, it would read as a scan with no nodule.
    """
    root = parse_xml(data)
    levels = {"results": [root], "scan": list(root), "nodule": root.findall("*/*")}
    misnamed = any(
        local_name(element.tag) != name for name, level in levels.items() for element in level
    )
    if misnamed or root.find("*/*/*") is not None or "".join(root.itertext()).strip():
        raise VendorFault(Cause.MALFORMED_OUTPUT)
    scans = []
    for scan in root:
        nodules = [xml_attributes(nodule, _NUMBERS) for nodule in scan]
        scans.append(xml_attributes(scan, ()) | {"nodules": nodules})
    return xml_attributes(root, _NOT_TEXT) | {"scans": scans}


def standard_marks(document: Any) -> Iterator[tuple[str, Answer]]:
    """Yield each scan's id and answer. Values are left for the collector to check."""
    if not (
        isinstance(document, dict)
        and document.get("format") == 1
        and isinstance(document.get("scans"), list)
        and all(isinstance(scan, dict) for scan in document["scans"])
    ):
        raise VendorFault(Cause.MALFORMED_OUTPUT)
    for scan in document["scans"]:
        yield str(scan.get("scan_id")), _answer(scan)


def _answer(scan: dict[str, Any]) -> Answer:
    """Return a scan's marks, or a cause if it was declined or has fields that are not known."""
    if scan.get("cause") is not None:
        return Cause.DECLINED
    marks = scan.get("nodules")
    mark_fields = set(DetectedMark._fields)
    if not (
        scan.keys() <= ScanResult.model_fields.keys()
        and isinstance(marks, list)
        and all(isinstance(mark, dict) and mark.keys() <= mark_fields for mark in marks)
    ):
        return Cause.MALFORMED_OUTPUT
    return [_mark(mark) for mark in marks]


def _mark(fields: dict[str, Any]) -> DetectedMark:
    present = {name: value for name, value in fields.items() if value is not None}
    present.setdefault("diameter", 0)
    x, y, z, diameter, score = to_floats([present.get(name) for name in _NUMBERS]).tolist()
    composition = str(present.get("composition", ""))
    lobe = str(present.get("lobe", ""))
    return DetectedMark(x, y, z, diameter, score if "score" in present else None, composition, lobe)


def _scan_results(case_ids: Texts, run: Run[Detections]) -> Iterator[ScanResult]:
    nodules_by_scan: list[list[NoduleResult]] = [[] for _ in case_ids]
    columns = [column.tolist() for column in vars(run.outputs).values()]
    for scan, (x, y, z), diameter, score, composition, lobe in zip(*columns, strict=True):
        nodule = NoduleResult(
            x=x,
            y=y,
            z=z,
            diameter=diameter or None,
            score=None if np.isnan(score) else score,
            composition=composition or None,
            lobe=lobe or None,
        )
        nodules_by_scan[scan].append(nodule)
    scans = zip(case_ids.tolist(), run.causes.tolist(), nodules_by_scan, strict=True)
    for scan_id, cause, nodules in scans:
        yield ScanResult(scan_id=scan_id, cause=cause or None, nodules=nodules)


def _element(parent: etree._Element | None, name: str, fields: dict[str, Any]) -> etree._Element:
    """Make an XML element with these fields as attributes, and append it to any parent."""
    text = {
        field: value if isinstance(value, str) else orjson.dumps(value).decode()
        for field, value in fields.items()
    }
    element = etree.Element(f"{{{NODULES_NAMESPACE}}}{name}", text, {None: NODULES_NAMESPACE})
    if parent is not None:
        parent.append(element)
    return element


def _to_columns(marks: Detections) -> Columns:
    columns = dict(vars(marks))
    centres = columns.pop("centres")
    return dict(zip("xyz", centres.T, strict=True)) | columns


def _from_columns(columns: Columns) -> Detections:
    fields = dict(columns)
    centres = np.column_stack([fields.pop(axis) for axis in "xyz"])
    return Detections(centres=centres, **fields)


MARKS_CODEC = OutputCodec("marks", _to_columns, _from_columns)
