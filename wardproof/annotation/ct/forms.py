"""Read the XML that defines what radiologists are asked about each mark."""

from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from lxml import etree

from wardproof.files.xml import read_xml
from wardproof.schemas.base import NAME_RULE, checked_name
from wardproof.schemas.ct.annotations import (
    CALCIFICATION,
    COMPOSITION,
    DIFFUSE,
    LOBE,
    SCAN_GROUPS,
    SIZE,
    MarkForm,
    Question,
)
from wardproof.schemas.ct.findings import COMPOSITIONS, Lobe
from wardproof.schemas.errors import InputError

DEFAULT = Path(__file__).with_name("nodule_form.xml")
MAX_BYTES = 100_000
_MOST_QUESTIONS = 12
_MOST_OPTIONS = 12
_LONGEST_LABEL = 60
_NAME = "The form"
_STANDARD_OPTIONS = {COMPOSITION: COMPOSITIONS, LOBE: get_args(Lobe)}


def read_form(data: bytes | None = None) -> MarkForm:
    """Parse and check a form's XML. With no data, return the standard form."""
    if len(data or b"") > MAX_BYTES:
        raise InputError(f"{_NAME} is over {MAX_BYTES:,} bytes. Give a form's XML.")
    root = read_xml(DEFAULT.read_bytes() if data is None else data, _NAME)
    if etree.QName(root).localname != "form":
        raise _fault(root, "start it with <form>")
    questions = _named_children(
        root, "question", ("name", "label", "required"), range(_MOST_QUESTIONS + 1)
    )
    return MarkForm(questions=tuple(_question(name, element) for name, element in questions))


def _question(name: str, element: etree._Element) -> Question:
    listed = _named_children(element, "option", ("value",), range(2, _MOST_OPTIONS + 1))
    options = {value: _label(option, option.text or value) for value, option in listed}
    if name in (SIZE, *SCAN_GROUPS):
        raise _fault(element, f"reports have a subgroup named {name} already. Choose another name")
    if name == CALCIFICATION and DIFFUSE not in options:
        raise _fault(element, f"add the option {DIFFUSE}, which sets calcified nodules aside")
    standard = _STANDARD_OPTIONS.get(name)
    if standard and not options.keys() <= set(standard):
        raise _fault(
            element,
            f"vendors are compared on {name}, so use only {', '.join(standard)} as its values, or "
            "give the question another name",
        )
    if len(set(options.values())) < len(options):
        raise _fault(element, "two options read alike. Give each its own text")
    required = element.get("required", "true").lower()
    if required not in ("true", "false"):
        raise _fault(element, "write required as true or false")
    label = _label(element, element.get("label", name))
    return Question(name=name, label=label, required=required == "true", options=options)


def _named_children(
    parent: etree._Element, tag: str, attributes: tuple[str, ...], count: range
) -> Iterator[tuple[str, etree._Element]]:
    """Yield each child under its name, which is the first of the attributes that it may have."""
    if len(parent) not in count:
        raise _fault(parent, f"give it {count[0]} to {count[-1]} of <{tag}>")
    seen = set()
    for child in parent:
        if etree.QName(child).localname != tag or not set(child.keys()) <= set(attributes):
            raise _fault(child, f"only <{tag}> can stand here, with {', '.join(attributes)}")
        try:
            name = checked_name(child.get(attributes[0], "").strip().lower())
        except ValueError:
            raise _fault(child, f"for its {attributes[0]}, {NAME_RULE}") from None
        if name in seen:
            raise _fault(child, f"{name} is given twice. Keep one")
        seen.add(name)
        yield name, child


def _label(element: etree._Element, text: str) -> str:
    label = " ".join(text.split())
    if not 0 < len(label) <= _LONGEST_LABEL:
        raise _fault(element, f"give it a text of up to {_LONGEST_LABEL} characters")
    return label


def _fault(element: etree._Element, remedy: str) -> InputError:
    return InputError(f"{_NAME}, line {element.sourceline}: {remedy}.")
