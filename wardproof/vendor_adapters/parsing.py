"""Parse untrusted JSON and XML. Every failure is a `VendorFault`, which quotes nothing."""

import re
from collections.abc import Container, Sequence, Sized
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from lxml import etree
from pydantic_core import from_json

from wardproof.files.tables.delimited import parse_number
from wardproof.schemas.base import Floats
from wardproof.schemas.faults import Cause, VendorFault

_MAX_ATTRIBUTES = 256
_LONGEST_NAMESPACE = 1000
_LONGEST_WORD = 1000
_BOOLEANS = {"true": True, "false": False}


def parse_json(data: bytes) -> Any:
    """Parse UTF-8 JSON, allowing a byte order mark, NaN and Infinity."""
    try:
        return from_json(data.decode("utf-8-sig"), allow_inf_nan=True)
    except ValueError:
        raise VendorFault(Cause.MALFORMED_OUTPUT) from None


def parse_xml(data: bytes) -> etree._Element:
    """Return the root element. A DOCTYPE is refused before anything that it declares is read."""
    try:
        guard: Any = _Guard()
        etree.fromstring(data, etree.XMLParser(target=guard, resolve_entities=False))
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        return etree.fromstring(data, parser)
    except etree.XMLSyntaxError:
        raise VendorFault(Cause.MALFORMED_OUTPUT) from None


def local_name(tag: Any) -> str:
    """Return an XML tag without its namespace."""
    return str(tag).rpartition("}")[2]


def xml_attributes(element: etree._Element, not_text: Container[str]) -> dict[str, Any]:
    """Return an element's attributes that are in no namespace, as JSON would hold them.

    Those named in `not_text` are read as numbers or truth values.
    """
    return {
        name: xml_value(text) if name in not_text else text
        for name, text in element.items()
        if "}" not in name
    }


def xml_value(word: str) -> object:
    """Return a number or a truth value. Any other word stays text, which is neither."""
    if "_" in word:  # Python would read 0_1 as 1
        return word
    with suppress(ValueError):
        return int(word) if word.isdigit() else float(word)
    return _BOOLEANS.get(word, word)


class _Guard:
    """A parser target that refuses a DOCTYPE, and documents that would be slow to read.

    lxml takes square time over an element's attributes, and copies a namespace to each name.
    """

    def start(self, tag: str, attributes: Sized) -> None:
        if len(attributes) > _MAX_ATTRIBUTES:
            raise VendorFault(Cause.MALFORMED_OUTPUT)

    def start_ns(self, prefix: str, uri: str) -> None:
        if len(uri) > _LONGEST_NAMESPACE:
            raise VendorFault(Cause.MALFORMED_OUTPUT)

    def doctype(self, *_: object) -> None:
        raise VendorFault(Cause.XML_ENTITIES)

    def close(self) -> None:
        return None


def to_floats(values: Sequence[object], *, truth_values: bool = False) -> Floats:
    """Return parsed JSON values as floats, with NaN for each that is not a number."""
    kinds = {float, int, bool} if truth_values else {float, int}
    if not set(map(type, values)) <= kinds:
        values = [value if type(value) in kinds else np.nan for value in values]
    try:
        return np.fromiter(values, np.float64, len(values))
    except OverflowError:
        return np.array([_too_large_as_infinite(value) for value in values], np.float64)


def _too_large_as_infinite(value: Any) -> Any:
    if value > 1e308:
        return np.inf
    return -np.inf if value < -1e308 else value


def as_number(value: object) -> object:
    """Read text as a number, or as NaN if it is none. Any other value is returned as it is."""
    if not isinstance(value, str):
        return value
    try:
        return parse_number(value.strip()) if is_short_text(value) else np.nan
    except ValueError:
        return np.nan


def is_short_text(value: object) -> bool:
    """Return whether a value is text that is short enough to parse.

    An outer field is read again for each record, so a long one would take square time.
    """
    return isinstance(value, str) and len(value) <= _LONGEST_WORD


def is_selected_file(name: str, files: str | None, *suffixes: str) -> bool:
    """Return whether a manifest's `files` names this path, or by default it has such a suffix."""
    given = re.sub(r"^(/output|\.)?/|\*\*/", "", (files or "").lower())
    if given and not given.endswith("/"):
        patterns = [given]
    else:
        patterns = [f"{given}*.{suffix}" for suffix in suffixes]
    matches = (fnmatchcase(f"/{name.lower()}", f"*/{pattern}") for pattern in patterns)
    return not PurePosixPath(name).name.startswith(".") and any(matches)
