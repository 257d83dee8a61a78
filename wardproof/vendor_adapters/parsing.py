"""Parse untrusted JSON and XML. Every failure is a `VendorFault`, which quotes nothing."""

from collections.abc import Container, Sized
from contextlib import suppress
from typing import Any

from lxml import etree
from pydantic_core import from_json

from wardproof.schemas.faults import Cause, VendorFault

MOST_ATTRIBUTES, _LONGEST_NAMESPACE = 256, 1000
_TRUTH = {"true": True, "false": False}


def parse_json(data: bytes) -> Any:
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
    return str(tag).rpartition("}")[2]


def attributes(element: etree._Element, not_text: Container[str]) -> dict[str, Any]:
    """Return those in no namespace, as JSON would hold them."""
    return {x: xml_value(y) if x in not_text else y for x, y in element.items() if "}" not in x}


def xml_value(word: str) -> object:
    """Return a number or a truth value. Any other word stays text, which is neither."""
    if "_" in word:  # Python would read 0_1 as 1
        return word
    with suppress(ValueError):
        return int(word) if word.isdigit() else float(word)
    return _TRUTH.get(word, word)


class _Guard:
    """lxml takes square time over an element's attributes, and copies a namespace to each name."""

    def start(self, tag: str, attributes: Sized) -> None:
        if len(attributes) > MOST_ATTRIBUTES:
            raise VendorFault(Cause.MALFORMED_OUTPUT)

    def start_ns(self, prefix: str, uri: str) -> None:
        if len(uri) > _LONGEST_NAMESPACE:
            raise VendorFault(Cause.MALFORMED_OUTPUT)

    def doctype(self, *_: object) -> None:
        raise VendorFault(Cause.XML_ENTITIES)

    def close(self) -> None:
        return None
