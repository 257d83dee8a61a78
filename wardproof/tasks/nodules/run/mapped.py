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

from wardproof.files.tables.delimited import MISSING, read_sheet
from wardproof.files.tables.headers import heading_key
from wardproof.schemas.ct.output_mapping import NoduleMapping
from wardproof.schemas.ct.series import Grid
from wardproof.schemas.errors import InputError
from wardproof.schemas.faults import Cause, VendorFault
from wardproof.tasks.nodules.run.detections import Answer, DetectedMark
from wardproof.tasks.nodules.run.dicom import Given
from wardproof.tasks.nodules.run.vocabulary import meaning
from wardproof.vendor_adapters.parsing import as_number, local_name, numbers, parse_json, parse_xml

Node = Any  # parsed JSON, a CSV row, or an XML element
_ABSENT: Any = object()


def mapped_marks(
    data: bytes, path: str, mapping: NoduleMapping, given: Given
) -> Iterator[tuple[int | None, Answer]]:
    """Yield each scan that the file speaks of, or None for an unknown one, with its answer."""
    if mapping.format == "csv":
        root: Node = _rows(data, mapping)
    else:
        root = parse_json(data) if mapping.format == "json" else parse_xml(data)
    if not (lists := list(_lists(root, None if mapping.scan else path, mapping, given))):
        raise VendorFault(Cause.MALFORMED_OUTPUT)
    by_scan: dict[int | None, list[Node]] = defaultdict(list)
    named = cache(given.named)  # a long name may stand around many nodules
    for outer, items in lists:
        if outer is not None and not items:
            by_scan.setdefault(named(outer), [])
        for item in items:
            by_scan[named(_scan_of(item, outer, mapping) or "")].append(item)
    for scan, items in by_scan.items():
        yield scan, [] if scan is None else _answer(items, mapping, given.grid(scan))


def _fields(mapping: NoduleMapping) -> list[str]:
    optional = (mapping.radius, mapping.score, mapping.composition, mapping.lobe)
    return [*mapping.centre, *mapping.diameter, *filter(None, optional)]


def _rows(data: bytes, mapping: NoduleMapping) -> list[Node]:
    fields = [*_fields(mapping), *filter(None, [mapping.scan])]
    try:
        sheet = read_sheet(data, "", fields)
    except InputError:
        raise VendorFault(Cause.MALFORMED_OUTPUT) from None
    columns = {heading_key(name): cells for name, cells in sheet.columns.items()}
    return [{x: columns[heading_key(x)][n] for x in fields} for n in range(len(sheet.lines))]


def _lists(
    node: Node, scan: str | None, mapping: NoduleMapping, given: Given
) -> Iterator[tuple[str | None, list[Node]]]:
    """Yield each list of nodules, with the nearest name of a scan that stands around it."""
    scan = _scan_of(node, scan, mapping)
    if isinstance(node, etree._Element):
        if (elements := _xml_list(node, mapping.nodules)) is not None:
            yield scan, elements
            return
        children = [("", x) for x in node]
    elif isinstance(own := _get(node, mapping.nodules) if mapping.nodules else node, list):
        yield scan, own
        return
    elif isinstance(own, dict):  # a list under each scan's name
        named = (x for x in own if given.named(x) is not None)
        yield from ((x, own[x]) for x in named if isinstance(own[x], list))
        return
    elif isinstance(node, dict):
        children = list(node.items())
    else:
        children = [("", x) for x in node] if isinstance(node, list) else []
    for key, child in children:
        yield from _lists(child, scan if given.named(key) is None else key, mapping, given)


def _xml_list(element: etree._Element, name: str | None) -> list[Node] | None:
    """`name` is the element that holds the nodules, then, if it holds more, a dot and their own."""
    holder, _, item = (name or "").partition(".")
    if holder != local_name(element.tag) or (element.text or "").strip():
        return None
    return [x for x in element if item in ("", local_name(x.tag))]


def _scan_of(node: Node, outer: str | None, mapping: NoduleMapping) -> str | None:
    own = _get(node, mapping.scan) if mapping.scan else _ABSENT
    return outer if own is _ABSENT else str(own)


def _get(node: Node, field: str) -> Any:
    """Return the value of a field, following its dots unless they are part of a name."""
    head, _, rest = field.partition(".")
    if isinstance(node, etree._Element):
        own = {local_name(x.tag): x for x in node}
        if not rest or head not in own:
            text = {name: (x.text or "").strip() for name, x in own.items()}
            return (text | {local_name(x): y for x, y in node.items()}).get(field, _ABSENT)
        node = own
    elif isinstance(node, list):
        node = {str(n): x for n, x in enumerate(node)} if head.isdigit() else {}
    if not isinstance(node, dict):
        return _ABSENT
    return _get(node.get(head), rest) if rest and field not in node else node.get(field, _ABSENT)


def _answer(items: list[Node], mapping: NoduleMapping, grid: Grid) -> Answer:
    fields, marks = _fields(mapping), []
    for item in items:
        values = {x: _get(item, x) for x in fields}
        if any(values[x] is _ABSENT for x in mapping.centre):
            return Cause.MALFORMED_OUTPUT
        if mapping.format != "csv" or any(values.values()):
            marks.append(_mark(values, mapping, grid))
    return marks


def _mark(values: dict[str, Any], mapping: NoduleMapping, grid: Grid) -> DetectedMark:
    def given(*fields: str | None) -> list[Any]:
        found = (values[x] for x in fields if x)
        return [x for x in found if not (x is None or x is _ABSENT or x in MISSING)]

    centre = [values[x] for x in mapping.centre]
    if len(centre) == 1:
        (whole,) = centre
        centre = re.findall(r"[^\s,;\\|()\[\]]+", whole) if isinstance(whole, str) else whole
    place = _numbers(centre if isinstance(centre, list) and len(centre) == 3 else [None] * 3)
    if mapping.coordinates == "ras":
        place = [-place[0], -place[1], place[2]]
    elif mapping.first_voxel:
        place = grid.to_patient(np.clip(place, -1e9, 1e9) - mapping.first_voxel).tolist()
    sizes = _numbers(given(*mapping.diameter)) + [2 * x for x in _numbers(given(mapping.radius))]
    diameter = np.nan if min(sizes, default=0) < 0 else sum(sizes) / max(len(sizes), 1)
    composition, lobe = (
        "".join(meaning(x, str(field), mapping.words) for x in given(field))
        for field in (mapping.composition, mapping.lobe)
    )
    score = _numbers([values[mapping.score]])[0] if mapping.score else None
    return DetectedMark(place[0], place[1], place[2], diameter, score, composition, lobe)


def _numbers(values: list[Any]) -> list[float]:
    """The tables' reader takes "true" for 1, which is no position, size or score."""
    plain = [None if str(x).strip().lower() in ("true", "false") else x for x in values]
    return list(numbers([as_number(x) for x in plain]).tolist())
