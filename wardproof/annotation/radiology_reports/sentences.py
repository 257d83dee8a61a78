"""Where a report's sentences end, and which of them only say why it was asked for."""

import re
from dataclasses import dataclass
from typing import Self

END = "\n"
_PLAIN_CHARACTERS = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212\u00ad", "-")
    | dict.fromkeys("\u00a0\u2009\u202f", " ")
    | {"\u2019": "'", "\u0130": "I"}  # the last would be two characters in lower case
)
_STOP = re.compile(r"[.!;](?!\d)(?<!\bdr\.)(?<!\bvs\.)(?<!\b[ei]\.)(?<!\be\.g\.)(?<!\bi\.e\.)")
_BULLET = re.compile(r"\s*(?:[-*\u2022]|\d{1,2}[.)]\s)")
_TITLE = re.compile(r"\s*[A-Za-z][\w /&]{0,40}:")
_UNFINISHED = (
    ",",
    "-",
    *(f" {word}" for word in ("no", "not", "of", "or", "nor", "and", "for", "the")),
)
_DENIED_LIST = re.compile(r"\b(?:no|negative for|without)(?: \w+ of| the following)?:$")
_NARROWEST = 40  # no program wraps lines sooner
_HISTORY_TITLE = re.compile(
    r"(?:^ ?|\n ?|  )(?:(?:clinical|patient|relevant|additional) )*"
    r"(?:history|hx|indications?|information|details|question|reason for \w+(?: \w+)?)"
    r"(?:(?: ?/ ?| and )[\w ]{1,20})? *(?::|(?=\n))\s*"
)
_BODY = re.compile(r"\b(?:findings?|technique|comparisons?|procedure|protocol|report) *[:\n]")
_HEADING = re.compile(r"\b(?:impressions?|conclusions?|opinion|summary|lungs?|chest) *:")


@dataclass(frozen=True)
class Prose:
    """A report's text, prepared for searching.

    `plain` has a character for each of the report's: in lower case, with END after a sentence.
    `history` is where the clinical history and the indication lie.
    """

    plain: str
    history: tuple[range, ...]

    @classmethod
    def of(cls, text: str) -> Self:
        """Find the sentences and the history in a report's text."""
        plain = _STOP.sub(END, _unwrap(plain_characters(text)).lower())
        return cls(
            plain, tuple(_history_span(plain, title) for title in _HISTORY_TITLE.finditer(plain))
        )


def plain_characters(text: str) -> str:
    """Replace typographic hyphens, spaces and apostrophes, keeping the text's length."""
    return text if text.isascii() else text.translate(_PLAIN_CHARACTERS)


def _unwrap(text: str) -> str:
    """Turn each line break that ends no sentence into a space."""
    lines = text.split("\n")
    width = max(_NARROWEST, *map(len, lines))
    in_denied_list = False  # such as the bullets that follow "No evidence of:"
    pieces = []
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        lowered = line.rstrip().lower()
        opens_denied_list = lowered.endswith(":") and _DENIED_LIST.search(lowered)
        in_denied_list = bool((in_denied_list or opens_denied_list) and _BULLET.match(following))
        continues = in_denied_list or _runs_on(lowered, following, width)
        pieces += [line, " " if continues else END]
    return "".join(pieces[:-1])


def _runs_on(line: str, following: str, width: int) -> bool:
    """Return whether a line's sentence goes on in the next, in text wrapped at `width`."""
    if not line or not following.strip():
        return False
    if _BULLET.match(following) or _TITLE.match(following):
        return False
    word = following.split(maxsplit=1)[0]
    if line.endswith((":", *_UNFINISHED)) or word[0].islower():
        return True
    return len(line) + len(word) >= width - 1 and not word.istitle()


def _history_span(plain: str, title: re.Match[str]) -> range:
    """Return where the history under a title lies.

    It runs to the report's body. Where no heading opens that, it is one sentence.
    """
    start = title.end()
    body = _BODY.search(plain, start)
    heading = _HEADING.search(plain, start)
    if body and not (heading and heading.start() < body.start()):
        return range(start, body.start())
    end = (plain + END).index(END, start)
    return range(start, min(end, heading.start()) if heading else end)
