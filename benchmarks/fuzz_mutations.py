"""Seeded changes to a valid document: to its tree, to its words, and to its bytes."""

import copy
import io
import json
import math
import re
import warnings
from contextlib import suppress

import pydicom
from lxml import etree

_VALUES = [
    *(None, True, False, 0, 1, -1, 2, 0.5, -0.0, 1e-320, 1e308, -1e308, 2**63, 10**400),
    *(math.nan, math.inf, "", " ", "1", "0_1", "1,250", "1e999", "\0", "\ud800", "\u0661", "\xb2"),
    *("true", "null", [], {}, [[]], [None], [1e308] * 3, [0, 0, 0], {"": {}}),
]
_WORDS = [
    *(str(item).encode(errors="replace") for item in _VALUES),
    *(b"\xff", b"\xef\xbb\xbf", b"\r", b"\n", b'"', b",", b"|", b"\t", b"9" * 5000, b"[" * 300),
    *(b"<a>" * 300, b"<![CDATA[1]]>", b"<!-- -->", b"&a;", b"&#0;", b"<!DOCTYPE a>", b"\xff" * 4),
    *(b'<?xml version="1.0" encoding="%s"?>' % item for item in (b"utf-16", b"utf-7", b"none")),
]
_MANY = 20_000


def mutated(form, data, rng, *, grow=False):
    """Return the document after one to three random changes.

    With `grow`, a part may be repeated 20,000 times, which shows work that is not linear.
    """
    for _ in range(rng.choice((1, 1, 2, 3))):
        times = _MANY if grow and len(data) < 2**19 and rng.random() < 0.7 else 2
        mutate_tree = _TREE_MUTATIONS.get(form, _mutate_word)
        change = rng.choice((mutate_tree, mutate_tree, _mutate_word, _mutate_bytes))
        with suppress(Exception), warnings.catch_warnings(action="ignore"):  # it no longer parses
            data = change(data, rng, times)
    return data


def _capped_repeats(times, size):
    """Return how often a part of this size may be repeated, to add about 512 KB at most."""
    return min(times, 2 + 2**19 // max(size, 1))


def _mutate_bytes(data, rng, times):
    """Remove, scramble, repeat or replace a run of bytes."""
    start = rng.randrange(len(data))
    end = rng.choice((start, start + 1, start + rng.randrange(16), len(data)))
    part = data[start:end]
    others = (b"", rng.randbytes(min(len(part), 4)), part * _capped_repeats(times, len(part)))
    return data[:start] + rng.choice((*others, rng.choice(_WORDS))) + data[end:]


def _mutate_word(data, rng, times):
    """Replace a word with an awkward one, another of the document's, or a repeated character."""
    words = list(re.finditer(rb"[\w.+-]+", data[:20_000]))
    word = rng.choice(words)
    repeated = word[0][-1:] * times + rng.choice((b"", b"x"))
    other = rng.choice((rng.choice(_WORDS), rng.choice(words)[0], repeated))
    return data[: word.start()] + other + data[word.end() :]


def _mutate_json(data, rng, times):
    """Remove, repeat or replace one value."""

    def slots_in(node):
        for key in node if isinstance(node, dict) else range(min(len(node), 5)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from slots_in(node[key])

    top = [json.loads(data)]  # in a list, so that the whole document can be replaced too
    slots = list(slots_in(top))
    node, key = rng.choice(slots)
    other, name = rng.choice(slots)
    original = node[key]
    repeated = [original] * _capped_repeats(times, len(json.dumps(original)))
    if rng.random() < 0.15:
        del node[key]
    elif isinstance(node, list) and rng.random() < 0.4:
        node[key:key] = repeated
    else:
        value = rng.choice(_VALUES)
        node[key] = rng.choice(
            (value, value, copy.deepcopy(other[name]), repeated, {name: original})
        )
    return json.dumps(top[0]).encode()


def _mutate_xml(data, rng, times):
    """Remove one element, or change its children, text, attributes or tag."""
    root = etree.fromstring(data)
    elements = list(root.iter())[:50]
    element = rng.choice(elements)
    other = rng.choice(elements)
    kind = rng.randrange(6)
    if kind == 0:
        element.getparent().remove(element)
    elif kind == 1:
        count = _capped_repeats(times, len(etree.tostring(other)))
        element.extend([copy.deepcopy(other) for _ in range(count)])
    elif kind == 2:
        element.text = str(rng.choice(_VALUES))
    elif kind == 3:
        element.set(rng.choice(other.keys()), str(rng.choice(_VALUES)))
    elif kind == 4:
        element.tag = other.tag
    else:
        element.set("MORE", "")
    attributes = b" ".join(b'a%x=""' % number for number in range(3 * times)) if kind == 5 else b""
    return etree.tostring(root).replace(b'MORE=""', attributes)


def _mutate_dicom(data, rng, times):
    """Remove one data element, or change its value."""
    elements = []
    report = pydicom.dcmread(io.BytesIO(data))
    report.walk(lambda dataset, element: elements.append((dataset, element)))
    holder, element = rng.choice(elements)
    if rng.random() < 0.25:
        del holder[element.tag]
    elif element.VR == "SQ":
        element.value = [*element.value] * rng.choice((0, min(times, 20)))
    elif element.VR == "FL":
        element.value = [rng.choice((0, 1e38, math.nan, *element.value)) for _ in element.value]
    else:
        alike = [other.value for _, other in elements if other.VR == element.VR]
        element.value = rng.choice((rng.choice(alike), rng.choice(_VALUES)))
    file = io.BytesIO()
    report.save_as(file)
    return file.getvalue()


_TREE_MUTATIONS = {"json": _mutate_json, "xml": _mutate_xml, "dicom": _mutate_dicom}
