"""A nodule vendor's own CSV, JSON or XML, read through its manifest's mapping.

Each becomes a tree of objects and lists. Only a list that is there and empty, or a row that names
a scan and nothing else, says "no nodules": a report of an error must never be taken for it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from lxml import etree

from wardproof.files.tables.delimited import MISSING, read_delimited
from wardproof.files.tables.headers import heading_key
from wardproof.schemas.ct.output_mapping import NoduleMapping
from wardproof.schemas.ct.series import Grid
from wardproof.schemas.errors import InputError
from wardproof.schemas.faults import Cause, VendorFault
from wardproof.tasks.nodules.run.detections import Answer, DetectedMark
from wardproof.tasks.nodules.run.dicom import ScanBatch
from wardproof.tasks.nodules.run.vocabulary import meaning
from wardproof.vendor_adapters.parsing import (
    as_number,
    local_name,
    parse_json,
    parse_xml,
    to_floats,
)

Node = Any  # parsed JSON, a CSV row, or an XML element
_ABSENT: Any = object()


def mapped_marks(
    data: bytes, path: str, mapping: NoduleMapping, batch: ScanBatch
) -> Iterator[tuple[int | None, Answer]]:
    """Yield each scan that the file speaks of, or None for an unknown one, with its answer."""
    if mapping.format == "csv":
        root: Node = _csv_rows(data, mapping)
    else:
        root = parse_json(data) if mapping.format == "json" else parse_xml(data)
    lists = list(_nodule_lists(root, None if mapping.scan else path, mapping, batch))
    if not lists:
        raise VendorFault(Cause.MALFORMED_OUTPUT)
    by_scan: dict[int | None, list[Node]] = defaultdict(list)
    scan_named_in = cache(batch.scan_named_in)  # a long name may stand around many nodules
    for outer_name, items in lists:
        if outer_name is not None and not items:
            by_scan.setdefault(scan_named_in(outer_name), [])
        for item in items:
            name = _scan_name(item, outer_name, mapping) or ""
            by_scan[scan_named_in(name)].append(item)
    for scan, items in by_scan.items():
        yield scan, [] if scan is None else _answer(items, mapping, batch.grid(scan))


def _fields(mapping: NoduleMapping) -> list[str]:
    """Return the fields that the mapping reads from each nodule."""
    optional = (mapping.radius, mapping.score, mapping.composition, mapping.lobe)
    return [*mapping.centre, *mapping.diameter, *filter(None, optional)]


def _csv_rows(data: bytes, mapping: NoduleMapping) -> list[Node]:
    fields = _fields(mapping)
    if mapping.scan:
        fields.append(mapping.scan)
    try:
        sheet = read_delimited(data, "", fields)
    except InputError:
        raise VendorFault(Cause.MALFORMED_OUTPUT) from None
    columns = {heading_key(name): cells for name, cells in sheet.columns.items()}
    return [
        {field: columns[heading_key(field)][row] for field in fields}
        for row in range(len(sheet.lines))
    ]


def _nodule_lists(
    node: Node, scan_name: str | None, mapping: NoduleMapping, batch: ScanBatch
) -> Iterator[tuple[str | None, list[Node]]]:
    """Yield each list of nodules, with the nearest name of a scan that stands around it."""
    scan_name = _scan_name(node, scan_name, mapping)
    if isinstance(node, etree._Element):
        elements = _xml_list(node, mapping.nodules)
        if elements is not None:
            yield scan_name, elements
            return
    else:
        nodules = _get(node, mapping.nodules) if mapping.nodules else node
        if isinstance(nodules, list):
            yield scan_name, nodules
            return
        if isinstance(nodules, dict):  # a list under each scan's name
            for key, items in nodules.items():
                if batch.scan_named_in(key) is not None and isinstance(items, list):
                    yield key, items
            return
    for key, child in _children(node):
        nearest_name = scan_name if batch.scan_named_in(key) is None else key
        yield from _nodule_lists(child, nearest_name, mapping, batch)


def _children(node: Node) -> list[tuple[str, Node]]:
    """Return a node's children, each with its key, which is "" unless the node is an object."""
    if isinstance(node, dict):
        return list(node.items())
    if isinstance(node, list | etree._Element):
        return [("", child) for child in node]
    return []


def _xml_list(element: etree._Element, name: str | None) -> list[Node] | None:
    """Return the nodules in an element, or None if it is not their list.

    `name` is the tag of the list. If the list holds other things too, a dot and the nodules' own
    tag follow.
    """
    list_tag, _, item_tag = (name or "").partition(".")
    if list_tag != local_name(element.tag) or (element.text or "").strip():
        return None
    return [child for child in element if item_tag in ("", local_name(child.tag))]


def _scan_name(node: Node, outer_name: str | None, mapping: NoduleMapping) -> str | None:
    """Return the name that a node gives its scan, or else the one that stands around it."""
    name = _get(node, mapping.scan) if mapping.scan else _ABSENT
    return outer_name if name is _ABSENT else str(name)


def _get(node: Node, field: str) -> Any:
    """Return the value of a field, following its dots unless they are part of a name."""
    head, _, rest = field.partition(".")
    if isinstance(node, etree._Element):
        children = {local_name(child.tag): child for child in node}
        if not rest or head not in children:
            texts = {name: (child.text or "").strip() for name, child in children.items()}
            attributes = {local_name(name): value for name, value in node.items()}
            return (texts | attributes).get(field, _ABSENT)
        node = children
    elif isinstance(node, list):
        node = {str(index): item for index, item in enumerate(node)} if head.isdigit() else {}
    if not isinstance(node, dict):
        return _ABSENT
    if rest and field not in node:
        return _get(node.get(head), rest)
    return node.get(field, _ABSENT)


def _answer(items: list[Node], mapping: NoduleMapping, grid: Grid) -> Answer:
    """Return one scan's marks. A CSV row that names a scan and nothing else is no mark."""
    fields = _fields(mapping)
    marks = []
    for item in items:
        values = {field: _get(item, field) for field in fields}
        if any(values[field] is _ABSENT for field in mapping.centre):
            return Cause.MALFORMED_OUTPUT
        if mapping.format != "csv" or any(values.values()):
            marks.append(_mark(values, mapping, grid))
    return marks


def _mark(values: dict[str, Any], mapping: NoduleMapping, grid: Grid) -> DetectedMark:
    x, y, z = _centre(values, mapping, grid)
    diameter = _diameter(values, mapping)
    composition = _word(values, mapping.composition, mapping)
    lobe = _word(values, mapping.lobe, mapping)
    score = _numbers([values[mapping.score]])[0] if mapping.score else None
    return DetectedMark(x, y, z, diameter, score, composition, lobe)


def _centre(values: dict[str, Any], mapping: NoduleMapping, grid: Grid) -> list[float]:
    """Return a mark's centre in patient coordinates, from three fields or from one."""
    coordinates = [values[field] for field in mapping.centre]
    if len(coordinates) == 1:
        (coordinates,) = coordinates
        if isinstance(coordinates, str):
            coordinates = re.findall(r"[^\s,;\\|()\[\]]+", coordinates)
    if not isinstance(coordinates, list) or len(coordinates) != 3:
        coordinates = [None] * 3
    x, y, z = _numbers(coordinates)
    if mapping.coordinates == "ras":
        return [-x, -y, z]
    if mapping.first_voxel:
        voxel = np.clip([x, y, z], -1e9, 1e9) - mapping.first_voxel
        return list(grid.to_patient(voxel).tolist())
    return [x, y, z]


def _diameter(values: dict[str, Any], mapping: NoduleMapping) -> float:
    """Return the mean of a mark's sizes: 0 if it has none, and NaN if any is negative."""
    diameters = _numbers(_present(values, *mapping.diameter))
    radii = _numbers(_present(values, mapping.radius))
    sizes = diameters + [2 * radius for radius in radii]
    if min(sizes, default=0) < 0:
        return np.nan
    return sum(sizes) / max(len(sizes), 1)


def _word(values: dict[str, Any], field: str | None, mapping: NoduleMapping) -> str:
    """Return our word for a mark's composition or lobe, or "" if it has none."""
    words = _present(values, field)
    return meaning(words[0], str(field), mapping.words) if words else ""


def _present(values: dict[str, Any], *fields: str | None) -> list[Any]:
    """Return the values of those fields that are mapped, and that the vendor filled in."""
    mapped = [values[field] for field in fields if field]
    return [
        value for value in mapped if not (value is None or value is _ABSENT or value in MISSING)
    ]


def _numbers(values: list[Any]) -> list[float]:
    """Return the values as numbers, with NaN for any that is not one.

    Truth values are NaN too: the tables' reader takes "true" for 1, which is no position, size or
    score.
    """
    plain = [None if str(value).strip().lower() in ("true", "false") else value for value in values]
    return list(to_floats([as_number(value) for value in plain]).tolist())
